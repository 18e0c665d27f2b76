"""The report of `record`."""

from __future__ import annotations

import shlex

from ..common.report import Report
from ..common.text import byte_size, plural
from ..live_models.trials import Observed


class Recording(Report):
    """What was run, and how to use the file."""

    @classmethod
    def of(cls, source: str, path: str, size: int, tensors: int, observed: Observed) -> Recording:
        """The report, as yet with no notes and no warnings."""
        return cls(
            ok=True,
            source=source,
            reference=path,
            bytes=size,
            tensors=tensors,
            layers=len({name for trial in observed.trials for name in trial.run.calls}),
            batches=[trial.described() for trial in observed.trials],
            model=dict(observed.described),
        )

    def lines(self) -> list[str]:
        model, path = self["model"], self["reference"]
        ran = ", ".join(model[key] for key in ("framework", "device", "dtype"))
        return [
            f"Recorded {model['model']} ({ran}) in {path}, {byte_size(self['bytes'])}:",
            f"  {plural(self['layers'], 'layer')} over {len(self['batches'])} batch(es), and the "
            f"hashes of {plural(self['tensors'], 'tensor')}",
            *self.note_lines(),
            f"Check a conversion with: weightferry verify --reference {shlex.quote(path)} DST",
        ]
