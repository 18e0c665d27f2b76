"""`inspect`: what a checkpoint holds."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..core import boxes, tree
from ..core.blobs import Blob
from ..core.errors import ConverterError
from ..core.lazy import np
from ..core.report import Report
from ..core.selection import AmbiguousSelection, select
from ..core.tensor import Tensor, Unreadable
from ..core.text import byte_size, plural, table
from ..formats.opening import open_checkpoint
from ..mapping import folding
from ..mapping.plan import Value
from ..mapping.subject import identify
from .opened import Opened, open_masks
from .parallel import run_all
from .summary import provenance_lines


class Inspection(Report):
    def lines(self) -> list[str]:
        lines = [f"{self['source']}: {self['format']}"]
        if self["architecture"]:
            lines.append(
                f"Architecture: {self['architecture']}, layout {self['layout']}, head "
                f"{self['head']}"
            )
        if isinstance(self["tree"], dict):
            lines += ["Contents:", *_outline_lines(self["tree"], "  "), "Tensors:"]
        rows = [
            [
                name,
                entry["dtype"],
                boxes.show(entry["shape"]),
                *_details(entry, self["about"].get(name)),
            ]
            for name, entry in self["tensors"].items()
        ]
        width = max(map(len, rows), default=0)
        lines += table([row + [""] * (width - len(row)) for row in rows])
        lines.append(
            f"{plural(len(self['tensors']), 'tensor')}, {plural(self['parameters'], 'parameter')}, "
            f"{byte_size(self['bytes'])}"
        )
        if sparsity := self["sparsity"]:
            lines.append("Sparsity:")
            lines += table([[name, f"{share:.1%}"] for name, share in sparsity["tensors"].items()])
            lines.append(
                f"  total {sparsity['total']:.1%} of the pruned tensors, "
                f"{sparsity['of_model']:.1%} of the model"
            )
        if self["candidates"]:
            lines += ["It holds several models; all are listed. Pick one with:"]
            lines += [f"  --select {key}" for key in self["candidates"]]
        return lines + provenance_lines(self["provenance"]) + self.remarks()


def _details(entry: dict[str, Any], about: str | None) -> list[str]:
    details = [entry["sha256"]] if "sha256" in entry else []
    if entry.get("min") is not None:
        details.append(f"{entry['min']:.4g} to {entry['max']:.4g}, mean {entry['mean']:.4g}")
    details += [
        f"{entry[key]:,} {word}"
        for key, word in (("nan", "NaN"), ("inf", "infinite"))
        if entry.get(key)
    ]
    return details + ([f"({about})"] if about else [])


def _outline(node: Any, depth: int = 0) -> Any:
    """The tree with each run of tensors counted, not listed."""
    if isinstance(node, (bytes, Blob)):
        return plural(len(node) if isinstance(node, bytes) else node.size, "byte")
    if not tree.is_branch(node):
        return f"{node!r:.80}"
    children = list(tree.children(node))
    count = sum(isinstance(value, Tensor) for _, value in tree.leaves(node))
    if children and all(isinstance(value, Tensor) for _, value in children):
        return plural(count, "tensor")
    if not count and not isinstance(node, dict) and not any(tree.is_branch(v) for _, v in children):
        return f"{node[:12]!r:.80}" + ("..." if len(node) > 12 else "")
    if depth >= 2 or not children or (depth and len(children) > 12):
        return plural(len(children), "item") + (f", {plural(count, 'tensor')}" if count else "")
    shown = [
        (key, value)
        for key, value in children
        if len(children) <= 30 or not isinstance(value, Tensor)
    ]
    return {key: _outline(value, depth + 1) for key, value in shown[:50]}


def _outline_lines(outline: dict[str, Any], indent: str) -> list[str]:
    lines = []
    for key, value in outline.items():
        nested = isinstance(value, dict)
        lines += (
            [f"{indent}{key}:", *_outline_lines(value, indent + "  ")]
            if nested
            else [f"{indent}{key}: {value}"]
        )
    return lines


def sha256(tensor: Tensor) -> str:
    import hashlib

    digest = hashlib.sha256()
    for block in tensor.blocks():
        digest.update(block)
    return digest.hexdigest()


def statistics(tensor: Tensor) -> dict[str, Any]:
    """The range and mean are over finite values, and over magnitudes for complex ones."""
    nan = inf = zeros = 0
    low, high, total = np.inf, -np.inf, 0.0
    for box in boxes.cut(boxes.whole(tensor.shape), 1 << 18, tensor.order):
        values = tensor.part(box).view(tensor.dtype.numpy)
        with np.errstate(all="ignore"):
            values = (np.abs(values) if values.dtype.kind == "c" else values).astype("f8")
            finite = values[np.isfinite(values)]
            total += float(finite.sum())
        nan += int(np.isnan(values).sum())
        inf += int(np.isinf(values).sum())
        zeros += int((values == 0).sum())
        low, high = min(low, finite.min(initial=low)), max(high, finite.max(initial=high))
    tensor.check()
    count = tensor.count - nan - inf
    spread = {"min": float(low), "max": float(high), "mean": total / max(count, 1)}
    return {"nan": nan, "inf": inf, "zeros": zeros, **(spread if count else dict.fromkeys(spread))}


def _sparsity(tensors: Mapping[str, Tensor], mask: str | None) -> dict[str, Any] | None:
    values = {name: Value(tensor, (name,)) for name, tensor in tensors.items()}
    values = folding.fold_masks(values)
    if masks := open_masks(mask):
        values = folding.apply_masks(values, masks, mask or "")
    pruned = {
        name: value.tensor
        for name, value in values.items()
        if value.operations and value.tensor.count
    }
    if not pruned:
        return None
    zeros = {name: statistics(tensor)["zeros"] for name, tensor in pruned.items()}
    return {
        "tensors": {name: zeros[name] / tensor.count for name, tensor in pruned.items()},
        "total": sum(zeros.values()) / sum(tensor.count for tensor in pruned.values()),
        "of_model": sum(zeros.values()) / sum(value.tensor.count for value in values.values()),
    }


def inspect(
    src: str,
    key: str | None,
    hashes: bool,
    stats: bool,
    mask: str | None,
    expect_commit: str | None,
) -> Inspection:
    checkpoint, key = open_checkpoint(src, key, index_only=not (hashes or stats))
    candidates = []
    try:
        source = Opened(checkpoint, select(checkpoint, key))
    except AmbiguousSelection as question:
        if hashes:  # hashes identify one model
            raise
        source, candidates = Opened(checkpoint, select(checkpoint, ".")), question.keys
    tensors = source.selection.tensors
    entries: dict[str, dict[str, Any]] = {
        name: {"dtype": tensor.dtype.name, "shape": list(tensor.shape)}
        for name, tensor in tensors.items()
    }
    about = {
        name: tensor.kind for name, tensor in tensors.items() if isinstance(tensor, Unreadable)
    }
    about.update({n: why for n, why in checkpoint.training_state.items() if n in tensors})

    def measure(name: str, tensor: Tensor) -> None:
        entries[name].update({"sha256": sha256(tensor)} if hashes else {})
        entries[name].update(statistics(tensor) if stats else {})

    if hashes or stats:
        run_all(partial(measure, name, tensor) for name, tensor in source.readable().items())
    problems = []
    try:
        matches = identify(checkpoint, tensors)
    except ConverterError as error:
        matches, problems = [], [error.problem]
    distinct = {
        t.identity: t for name, t in tensors.items() if name not in checkpoint.training_state
    }
    return Inspection(
        source=checkpoint.label,
        format=checkpoint.format,
        convention=checkpoint.convention,
        selected=source.selection.key,
        candidates=candidates,
        architecture=" or ".join(dict.fromkeys(m.variant.architecture.name for m in matches))
        or None,
        layout=matches[0].variant.layout.name if matches else None,
        head=matches[0].variant.head if matches else None,
        tree=_outline(checkpoint.tree),
        tensors=entries,
        about=about,
        parameters=sum(tensor.count for tensor in distinct.values()),
        bytes=sum(tensor.nbytes for tensor in tensors.values()),
        sparsity=_sparsity(tensors, mask),
        metadata=checkpoint.metadata,
        provenance=checkpoint.provenance,
        notes=source.notes,
        warnings=[*source.warnings(expect_commit), *problems],
    )
