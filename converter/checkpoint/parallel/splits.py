"""Joins tensor-parallel parts, along the axes that a layout declares under `ranks`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from ...common.errors import MappingError, SourceError
from ...common.names import matches
from ...common.records import Config
from ...registry import conventions
from ...registry.index import Registry
from ...registry.layouts import Layout
from ...registry.settings import Settings
from ...tensors import views
from ...tensors.differences import are_equal, looks_equal
from ...tensors.tensor import Tensor
from .runs import two_runs


class Splits:
    """How one model's tensors are split, going by its first rank."""

    def __init__(
        self, first: Mapping[str, Tensor], convention: str | None, config: Config, label: str
    ) -> None:
        self._label, self._settings = label, Settings(config)
        tables = [
            (self._entries_of(layout, first), layout)
            for layout in Registry().candidates(first)
            if layout.declared.ranks
            and conventions.alike(layout.convention.name, convention or layout.convention.name)
        ]
        self._entries: dict[str, Any] = {}
        self._layout: Layout | None = None
        if tables:
            self._entries, self._layout = max(tables, key=lambda table: len(table[0]))
        if layout := self._layout:
            self._settings.shapes = {
                layout.respelled(n): tensor.shape for n, tensor in first.items()
            }
            norms = (
                tensor.shape for name, tensor in first.items() if "norm" in name and tensor.shape
            )
            self._settings.measured["width"] = max(norms, default=[None])[0]

    @staticmethod
    def _entries_of(layout: Layout, names: Mapping[str, Tensor]) -> dict[str, Any]:
        entries = {}
        for glob, entry in layout.declared.ranks.items():
            split = entry if isinstance(entry, Mapping) else {"axis": entry}
            entries.update({n: split for n in names if matches(layout.respelled(n), glob)})
        return entries

    @property
    def count(self) -> int | None:
        """How many ranks the shapes call for, where the layout can tell."""
        if self._layout and (formula := self._layout.declared.rank_count):
            with suppress(MappingError):
                return self._settings.size(formula)
        return None

    def joined(self, ranks: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
        """`ranks` are each file's tensors, by the file's name. What is not split must be equal."""
        files, tensors = list(ranks), {}
        parts = {name: [rank[name] for rank in ranks.values()] for name in ranks[files[0]]}
        repeats = {name: self._repeats(name, parts[name], files) for name in self._entries}
        if (
            len(files) > 1
            and repeats
            and all(repeats[name] > 1 for name in repeats if len(parts[name][0].shape) > 1)
        ):
            raise two_runs(self._label, f"{files[0]} and {files[1]} hold the same values")
        for name, piece in parts.items():
            if name in self._entries:
                step = repeats.get(name.removesuffix("bias") + "weight", repeats[name])
                tensors[name] = self._joined(name, piece[::step])
                continue
            for file, part in zip(files, piece):
                if not are_equal(piece[0], part):
                    raise self._uneven(name, files[0], file)
            tensors[name] = piece[0]
        if len(files) > 1 and not self._entries:
            raise SourceError(
                f"{self._label}: its several ranks hold the same values, as copies of one would.",
                f"If each is the whole model, pass --select {files[0]} --mapping none",
            )
        return tensors

    def _repeats(self, name: str, parts: Sequence[Tensor], files: list[str]) -> int:
        """Ranks hold the same matrix where there are more of them than heads of keys."""
        if len(parts[0].shape) < 2 or _looks_constant(parts[0]):
            return 1
        firsts = [next(n for n, piece in enumerate(parts) if looks_equal(piece, p)) for p in parts]
        lengths = {len(list(run)) for _, run in groupby(firsts)}
        if lengths == {1} or not all(
            are_equal(parts[at], piece) for at, piece in zip(firsts, parts)
        ):
            return 1
        if len(lengths) > 1:
            raise two_runs(self._label, f"only some of {', '.join(files)} share their '{name}'")
        return lengths.pop()

    def _joined(self, name: str, parts: Sequence[Tensor]) -> Tensor:
        """A fused layer's ranks each hold a slice of every one of its `parts`."""
        entry, shape = self._entries[name], parts[0].shape
        axis = self._settings.evaluate(entry["axis"], shape=shape)
        count = self._settings.size(entry.get("parts", 1))
        if axis >= len(shape) or shape[axis] % count:
            raise SourceError(f"{self._label}: '{name}' ({parts[0]!r}) has no axis to join along.")
        size = shape[axis] // count
        pieces = [
            views.narrow(part, axis, at * size, size) for at in range(count) for part in parts
        ]
        return views.concatenate(pieces, axis)

    def _uneven(self, name: str, first: str, other: str) -> SourceError:
        evidence = f"'{name}' differs between {first} and {other}"
        if self._layout and "norm" in name:
            return two_runs(self._label, evidence)
        return SourceError(
            f"{self._label}: {evidence}, and no layout says along which axis its ranks split it.",
            "If they are of one run, list it under `ranks` in a layout (docs/mapping-language.md), "
            "or join the parts with the tool that saved them.",
        )


def _looks_constant(tensor: Tensor) -> bool:
    """Such as zeros, which are the same in all ranks whether or not they are split."""
    if not tensor.count:
        return True
    row = tensor.part((*((0, 1) for _ in tensor.shape[1:]), (0, tensor.shape[-1])))
    return bool((row == row.flat[0]).all())
