"""The report of a conversion."""

from ..checkpoint.weights import Weights
from ..common.records import Json
from ..common.remarks import Code, Remark, report_fields
from ..common.report import Report
from ..common.text import byte_size, first_few, plural, table
from ..planning.plan import Plan
from ..tensors import boxes
from ..tensors.operations import Tie
from ..tensors.values import Value
from ..writing.jobs import WriteJob
from .verdicts import verdict_lines, verdict_of

# The word under which each kind of operation is counted.
_COUNTED = {"transpose": "transposed", "reshape": "reshaped", "split": "split", "join": "joined",
            "add": "added", "tie": "tied", "default": "filled", "zeros": "filled", "cast": "cast",
            "fold mask": "folded", "fold weight norm": "folded", "fold bias": "folded",
            "fold spectral norm": "folded", "cut rows": "resized", "pad rows": "resized",
            "reinit": "reinitialised", "constant": "filled", "fold norm": "folded",
            "interpolate": "resized"}  # fmt: skip
_ALWAYS_SHOWN = ("renamed", "transposed", "dropped")


def provenance_lines(provenance: dict[str, str]) -> list[str]:
    """What a training run left beside its checkpoint."""
    lines = [f"Commit: {provenance['commit']}"] if "commit" in provenance else []
    if name := provenance.get("config_file"):
        if "config" in provenance:
            lines += [f"{name}:", *(f"  {line}" for line in provenance["config"].splitlines())]
        else:
            lines.append(f"Run's config: {name} (`inspect --show-config` prints it)")
    return lines


def discard_notice(names: list[str]) -> str:
    """The line at the top whenever trained weights are left out."""
    return f"Discarded trained weights: {first_few(names, 3)}."


def accepted_lines(remarks: list[Json]) -> list[str]:
    """Return a line for each remark that would have stopped the conversion, but was accepted."""
    return [
        f"Accepted {remark['code']}: {remark['text']}" for remark in remarks if remark["accepted"]
    ]


class Conversion(Report):
    """A dry run lists every tensor. A real one gives the counts."""

    def lines(self) -> list[str]:
        lines = accepted_lines(self["remarks"])
        lines += [discard_notice(self["discarded"])] if self["discarded"] else []
        if self["dry_run"]:
            lines += table([_row(name, entry) for name, entry in self["tensors"].items()], "")
        lines += [self._headline(), f"Mapping: {self['mapping']['description']}", self._counts()]
        lines += self._dropped()
        if self["companions"]:
            lines.append(f"With it: {', '.join(self['companions'])}")
        if self["plan"]:
            lines.append(f"Saved the plan as {self['plan']}")
        lines += [*provenance_lines(self["provenance"]), *self.note_lines()]
        lines += verdict_lines(self["verdict"])
        if self["verification"] is not None:
            lines += self["verification"].lines()
        return lines

    def _headline(self) -> str:
        size = f"{plural(self['counts']['written'], 'tensor')}, {byte_size(self['bytes'])}"
        what = f"{self['destination']} ({self['format']}): {size}"
        if self["dry_run"]:
            return f"Would write {what}"
        return f"Wrote {what} in {self['seconds']:.2f} s"

    def _counts(self) -> str:
        counts = {word: n for word, n in self["counts"].items() if n or word in _ALWAYS_SHOWN}
        return ", ".join(f"{count} {word}" for word, count in counts.items() if word != "written")

    def _dropped(self) -> list[str]:
        """A line for each reason."""
        by_reason: dict[str, list[str]] = {}
        for name, reason in self["dropped"].items():
            by_reason.setdefault(reason, []).append(name)
        is_whole = self["dry_run"]
        lines = [
            f"  dropped {first_few(names, len(names) if is_whole else 3)}: {reason}"
            for reason, names in by_reason.items()
        ]
        return lines if is_whole else lines[:12]


def _row(name: str, entry: Json) -> list[str]:
    sources, operations = ", ".join(entry["sources"]) or "-", ", ".join(entry["operations"])
    return [name, "<-", sources, boxes.show(entry["shape"]), entry["dtype"], operations]


def summarise(
    job: WriteJob,
    source: Weights,
    remarks: list[Remark],
    dry_run: bool,
    seconds: float,
) -> Conversion:
    """The report of a job that has run."""
    plan, destination, dropped = job.plan, job.destination, job.account.dropped
    tensors = {
        name: {
            "dtype": value.tensor.dtype.name,
            "shape": list(value.tensor.shape),
            "sources": list(value.sources),
            "operations": value.words,
        }
        for name, value in plan.outputs.items()
    }
    if removed := destination.removed:
        text = f"Removed with the folder's earlier model: {', '.join(removed)}."
        remarks = [*remarks, Remark(Code.OTHER_FILES, text, removed)]
    report = Conversion(
        ok=True,
        source=source.checkpoint.label,
        source_format=source.checkpoint.format,
        selected=source.selection.key,
        destination=destination.path,
        format=destination.format.name,
        dry_run=dry_run,
        mapping=_mapping(plan),
        counts=_counts(plan, len(dropped)),
        tensors=tensors,
        dropped=dropped,
        discarded=list(plan.losses.trained),
        companions=job.side_files,
        loader=job.loader,
        verdict=verdict_of(job.loader, plan, destination.path, destination.target.convention),
        files=destination.written,
        plan=None,
        bytes=plan.nbytes,
        seconds=seconds,
        provenance=source.checkpoint.provenance,
        **report_fields(remarks),
        verification=None,
    )
    report.reads, report.writes = source.checkpoint.reads, destination.writes
    return report


def _mapping(plan: Plan) -> Json:
    known = plan.known
    return {
        "method": plan.method,
        "description": plan.description,
        "architecture": known and known.target.architecture.name,
        "source_layout": known and known.source.layout.name,
        "target_layout": known and known.target.layout.name,
        "head": known and known.target.head,
        "catalogue": list(plan.catalogued),
        "evidence": dict(plan.pairing.evidence),
        "by_order": dict(plan.pairing.by_order),
        "unproved": dict(plan.pairing.unproved),
    }


def _counts(plan: Plan, dropped: int) -> dict[str, int]:
    """How many tensors were treated in each way."""
    counts = {"written": len(plan.outputs), "renamed": 0, "transposed": 0, "dropped": dropped}
    counts.update(dict.fromkeys(_COUNTED.values(), 0))
    treated: dict[object, list[Value]] = {}  # those that went through the same kinds of operation
    for name, value in plan.outputs.items():
        if name not in value.sources and value.sources and not value.has(Tie):
            counts["renamed"] += 1
        if value.history:
            treated.setdefault((len(value.sources), *map(type, value.history)), []).append(value)
    for values in treated.values():
        for counted in {_COUNTED[word] for word in values[0].words if word in _COUNTED}:
            counts[counted] += len(values)
    return counts
