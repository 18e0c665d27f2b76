"""The report of `repair`."""

from ..common.report import Report
from ..common.text import plural


class Repair(Report):
    """A line for each thing that was removed or changed."""

    def lines(self) -> list[str]:
        return [
            *(f"removed  {key}: {what}" for key, what in self["removed"].items()),
            *(f"changed  {key}: {what}" for key, what in self["changed"].items()),
            f"Wrote {self['destination']}: {plural(self['tensors'], 'tensor')} kept, "
            f"{len(self['removed'])} removed.",
            *self.note_lines(),
        ]
