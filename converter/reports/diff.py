"""The report of `diff`."""

from ..common.report import Report
from ..common.text import plural
from ..tensors import boxes


class Diff(Report):
    """A line for each tensor that differs, and then the verdict."""

    def lines(self) -> list[str]:
        lines = [f"missing   {name}" for name in self["missing"]]
        lines += [f"extra     {name}" for name in self["extra"]]
        lines += [
            f"reshaped  {n}: {boxes.show(e['a'])} -> {boxes.show(e['b'])}"
            for n, e in self["reshaped"].items()
        ]
        lines += [f"retyped   {n}: {e['a']} -> {e['b']}" for n, e in self["retyped"].items()]
        lines += [
            f"changed   {name}: {e['elements']:,} of {e['of']:,} values, largest error "
            f"{e['max_error']:.3g} at {e['at']}"
            for name, e in self["changed"].items()
        ]
        counts = [
            f"{len(self[key])} {key}"
            for key in ("missing", "extra", "reshaped", "retyped", "changed")
            if self[key]
        ]
        verdict = "The same" if self["ok"] else "Different"
        summary = ", ".join([f"{plural(self['equal'], 'tensor')} equal", *counts])
        return [
            *lines,
            f"{verdict}: {summary}; largest error {self['max_error']:.3g}.",
            *self.note_lines(),
        ]
