"""`diff`: two checkpoints compared name by name, with no mapping between them."""

from typing import NamedTuple

from ..checkpoint.viewing import Views, viewed
from ..checkpoint.weights import open_weights
from ..reports.diff import Diff
from ..tensors.differences import compare_all


class DiffSide(NamedTuple):
    """One of the two checkpoints that are compared."""

    path: str
    select: str | None
    views: Views


def diff(a: DiffSide, b: DiffSide, rtol: float, atol: float) -> Diff:
    """Compare the tensors that have the same name and shape, and list the others."""
    sources = [viewed(open_weights(side.path, side.select), side.views) for side in (a, b)]
    first, second = (source.readable() for source in sources)
    shared = {name: (tensor, second[name]) for name, tensor in first.items() if name in second}
    alike = {name: (x, y) for name, (x, y) in shared.items() if x.shape == y.shape}
    differences = compare_all(alike, lambda name: (rtol, atol))
    report = Diff(
        a=a.path,
        b=b.path,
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
    )
    for source in sources:
        label = source.checkpoint.label
        report.add_remarks(
            remark._replace(text=f"{label}: {remark}") for remark in source.remarks()
        )
    # Whoever gives a tolerance is comparing values, across a cast too.
    failing = ("missing", "extra", "reshaped", "changed", *(() if rtol or atol else ("retyped",)))
    report["ok"] = not any(report[key] for key in failing)
    return report
