"""The report of a conversion."""

from __future__ import annotations

from collections import Counter

from ..core import boxes
from ..core.options import Options
from ..core.report import Report
from ..core.text import byte_size, first_few, plural, table
from ..mapping.discarding import discarded
from ..mapping.plan import Plan
from .destination import Destination
from .opened import Opened

_COUNTED = {"transpose": "transposed", "reshape": "reshaped", "split": "split", "join": "joined",
            "add": "added", "tie": "tied", "default": "filled", "zeros": "filled", "cast": "cast",
            "fold mask": "folded", "fold weight norm": "folded", "fold bias": "folded",
            "fold spectral norm": "folded", "cut rows": "resized", "pad rows": "resized",
            "reinit": "reinitialised"}  # fmt: skip


def provenance_lines(provenance: dict[str, str]) -> list[str]:
    lines = [f"Commit: {provenance['commit']}"] if "commit" in provenance else []
    if config := provenance.get("config", "").splitlines():
        lines += [
            "config.yml:",
            *(f"  {line}" for line in config[:20]),
            *(["  ..."] if config[20:] else []),
        ]
    return lines


def discard_notice(names: list[str]) -> str:
    return f"Discarded trained weights: {first_few(names, 3)}."


class Conversion(Report):
    def lines(self) -> list[str]:
        counts, lines = self["counts"], []
        if self["discarded"]:
            lines.append(discard_notice(self["discarded"]))
        if self["dry_run"]:
            lines += table(
                [
                    [
                        name,
                        "<-",
                        ", ".join(step["sources"]) or "-",
                        boxes.show(step["shape"]),
                        step["dtype"],
                        ", ".join(step["operations"]),
                    ]
                    for name, step in self["tensors"].items()
                ],
                "",
            )
        verb = "Would write" if self["dry_run"] else "Wrote"
        timing = "" if self["dry_run"] else f" in {self['seconds']:.2f} s"
        lines.append(
            f"{verb} {self['destination']} ({self['format']}): "
            f"{plural(counts['written'], 'tensor')}, "
            f"{byte_size(self['bytes'])}{timing}"
        )
        lines.append(f"Mapping: {self['mapping']['description']}")
        shown = [
            key for key in counts if key in ("renamed", "transposed", "dropped") or counts[key]
        ]
        lines.append(", ".join(f"{counts[key]} {key}" for key in shown if key != "written"))
        reasons: dict[str, list[str]] = {}
        for name, reason in self["dropped"].items():
            reasons.setdefault(reason, []).append(name)
        for reason, names in list(reasons.items())[: None if self["dry_run"] else 12]:
            most = len(names) if self["dry_run"] else 3
            more = f" and {len(names) - most} more" if names[most:] else ""
            lines.append(f"  dropped {', '.join(names[:most])}{more}: {reason}")
        if self["companions"]:
            lines.append(f"With it: {', '.join(self['companions'])}")
        lines += [*provenance_lines(self["provenance"]), *self.remarks()]
        return lines + (
            self["verification"].lines() if self.get("verification") is not None else []
        )


def summarise(
    source: Opened,
    plan: Plan,
    destination: Destination,
    options: Options,
    companions: list[str],
    seconds: float,
) -> Conversion:
    outputs = plan.outputs
    used = Counter(
        word for value in outputs.values() for word in {_COUNTED.get(op) for op in value.operations}
    )
    renamed = sum(
        bool(v.sources) and name not in v.sources and "tie" not in v.operations
        for name, v in outputs.items()
    )
    counts = {
        "written": len(outputs),
        "renamed": renamed,
        "transposed": 0,
        "dropped": len(plan.dropped),
    }
    if destination.removed:
        plan.warnings.append(
            f"Removed with the folder's earlier model: {', '.join(destination.removed)}."
        )
    report = Conversion(
        ok=True,
        source=source.checkpoint.label,
        source_format=source.checkpoint.format,
        selected=source.selection.key,
        destination=destination.path,
        format=destination.format.name,
        dry_run=options.dry_run,
        mapping={
            "method": plan.method,
            "description": plan.description,
            "architecture": plan.target and plan.target.architecture.name,
            "source_layout": plan.source and plan.source.layout.name,
            "target_layout": plan.target and plan.target.layout.name,
            "head": plan.target and plan.target.head,
            "evidence": plan.evidence,
            "by_order": plan.by_order,
        },
        counts={**counts, **{word: used[word] for word in _COUNTED.values()}},
        tensors={
            name: {
                "dtype": v.tensor.dtype.name,
                "shape": list(v.tensor.shape),
                "sources": list(v.sources),
                "operations": list(v.operations),
            }
            for name, v in outputs.items()
        },
        dropped=plan.dropped,
        discarded=discarded(plan, source.selection.tensors, source.checkpoint.training_state),
        companions=companions,
        files=destination.written,
        bytes=sum(value.tensor.nbytes for value in outputs.values()),
        seconds=seconds,
        provenance=source.checkpoint.provenance,
        notes=plan.notes,
        warnings=plan.warnings,
        verification=None,
    )
    report.reads, report.writes = source.checkpoint.reads, destination.writes
    return report
