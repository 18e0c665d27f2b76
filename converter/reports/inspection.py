"""The report of `inspect`."""

from typing import Any

from ..common.records import Json
from ..common.report import Report
from ..common.text import byte_size, plural, table
from ..tensors import boxes, tree
from ..tensors.blobs import Blob
from ..tensors.tensor import Tensor
from .conversion import provenance_lines


class Inspection(Report):
    """The tree's outline, and a line for each tensor."""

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
        return lines + provenance_lines(self["provenance"]) + self.note_lines()


def _details(entry: Json, about: str | None) -> list[str]:
    details = [entry["sha256"]] if "sha256" in entry else []
    if entry.get("min") is not None:
        details.append(f"{entry['min']:.4g} to {entry['max']:.4g}, mean {entry['mean']:.4g}")
    details += [
        f"{entry[key]:,} {word}"
        for key, word in (("nan", "NaN"), ("inf", "infinite"))
        if entry.get(key)
    ]
    return details + ([f"({about})"] if about else [])


def _outline_lines(outline: Json, indent: str) -> list[str]:
    lines = []
    for key, value in outline.items():
        nested = isinstance(value, dict)
        lines += (
            [f"{indent}{key}:", *_outline_lines(value, indent + "  ")]
            if nested
            else [f"{indent}{key}: {value}"]
        )
    return lines


def outline(node: Any, depth: int = 0) -> Any:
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
    return {key: outline(value, depth + 1) for key, value in shown[:50]}
