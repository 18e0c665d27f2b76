"""`diff`: two checkpoints compared name by name, with no mapping between them."""

from __future__ import annotations

from ..core import boxes
from ..core.report import Report
from ..core.text import plural
from .comparing import compare_all
from .opened import open_weights


class Diff(Report):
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
            *self.remarks(),
        ]


def diff(
    a: str, b: str, rtol: float, atol: float, select_a: str | None, select_b: str | None
) -> Diff:
    sources = open_weights(a, select_a), open_weights(b, select_b)
    first, second = (source.readable() for source in sources)
    shared = {name: (tensor, second[name]) for name, tensor in first.items() if name in second}
    alike = {name: (x, y) for name, (x, y) in shared.items() if x.shape == y.shape}
    differences = compare_all(alike, lambda name: (rtol, atol))
    report = Diff(
        a=a,
        b=b,
        missing=[name for name in first if name not in second],
        extra=[name for name in second if name not in first],
        reshaped={
            n: {"a": list(x.shape), "b": list(y.shape)}
            for n, (x, y) in shared.items()
            if n not in alike
        },
        retyped={
            n: {"a": x.dtype.name, "b": y.dtype.name}
            for n, (x, y) in alike.items()
            if x.dtype != y.dtype
        },
        changed={
            name: {
                "elements": d.count,
                "of": first[name].count,
                "max_error": d.largest,
                "at": list(d.at),
            }
            for name, d in differences.items()
            if d.count
        },
        equal=sum(not d.count for d in differences.values()),
        max_error=max((d.largest for d in differences.values()), default=0.0),
        notes=[f"{source.checkpoint.label}: {note}" for source in sources for note in source.notes],
    )
    # Whoever gives a tolerance is comparing values, across a cast too.
    failing = ("missing", "extra", "reshaped", "changed", *(() if rtol or atol else ("retyped",)))
    report["ok"] = not any(report[key] for key in failing)
    return report
