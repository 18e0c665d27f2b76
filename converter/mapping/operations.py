"""Tensor operations. A recipe says how a tensor is stored, and runs both ways."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from ..core import boxes, views
from ..core.computed import Combined, Filled
from ..core.tensor import Tensor
from .settings import MissingSetting, Settings

Side = tuple[tuple[str, ...], ...]


class Recipe(NamedTuple):
    """To store: reorder each part's gates, join or add the parts, then rearrange the axes."""

    pattern: str = ""  # such as "(heads d) in -> in heads d"
    gates: tuple[int, ...] = ()  # stored gate g is the reference's gate gates[g]
    groups: str | int = 1  # the parts alternate this many times
    shares: tuple[str | int, ...] = ()  # each part's rows, where they differ
    summed: bool = False

    @classmethod
    def of(cls, entry: dict[str, Any]) -> Recipe:
        recipe = cls(
            entry.get("as", ""),
            tuple(entry.get("gates", ())),
            entry.get("groups", 1),
            tuple(entry.get("shares", ())),
            entry.get("sum", False),
        )
        if recipe.pattern:
            _parse(recipe.pattern)
        if sorted(recipe.gates) != list(range(len(recipe.gates))):
            raise ValueError(f"the gates {list(recipe.gates)} are not a reordering of 0, 1, ...")
        return recipe

    def store(self, parts: Sequence[Tensor], settings: Settings) -> Tensor:
        parts = [_reorder(part, self.gates) for part in parts]
        tensor = parts[0]
        if self.summed:
            added = [part for part in parts[1:] if not isinstance(part, Filled)]
            tensor = (
                Combined(lambda *values: sum(values[1:], values[0]), tensor, *added)
                if added
                else tensor
            )
        elif len(parts) > 1:
            groups = settings.size(self.groups, rows=sum(part.shape[0] for part in parts))
            tensor = _ungrouped(views.concatenate([_grouped(part, groups) for part in parts], 1))
        return rearrange(tensor, self.pattern, settings) if self.pattern else tensor

    def load(self, tensor: Tensor, count: int, settings: Settings) -> list[Tensor]:
        if self.pattern:
            tensor = rearrange(tensor, self.pattern, settings, backwards=True)
        parts = [tensor]
        if self.summed:
            parts += [Filled(tensor.dtype, tensor.shape)] * (count - 1)
        elif count > 1:
            parts = self.split(tensor, count, settings)
        return [_reorder(part, boxes.inverse(self.gates)) for part in parts]

    def split(self, tensor: Tensor, count: int, settings: Settings) -> list[Tensor]:
        rows = tensor.shape[0] if tensor.shape else 0
        sizes = [settings.size(share, rows=rows) for share in self.shares] or [
            rows // count
        ] * count
        groups = settings.size(self.groups, rows=rows)
        if not rows or sum(sizes) != rows or any(size % groups for size in sizes):
            raise ValueError(f"cannot split {rows} rows into {count} parts in {groups} groups")
        grouped, parts, start = _grouped(tensor, groups), [], 0
        for size in sizes:
            parts.append(_ungrouped(views.narrow(grouped, 1, start, size // groups)))
            start += size // groups
        return parts

    def labels(self, count: int, storing: bool) -> list[str]:
        if count == 1 and not (self.gates or self.pattern):
            return []
        labels = ["reorder gates"] if self.gates else []
        if count > 1:
            labels.append(("add" if self.summed else "join") if storing else "split")
        if self.pattern:
            left, right = _parse(self.pattern)
            flat = [[axis for group in side for axis in group] for side in (left, right)]
            if flat[0] != flat[1]:
                labels.append("transpose")
            if sorted(left) != sorted(right):
                labels.append("reshape")
        return labels if storing else labels[::-1]


def _grouped(tensor: Tensor, groups: int) -> Tensor:
    if not tensor.shape or tensor.shape[0] % groups:
        raise ValueError(f"the rows of {tensor!r} do not divide into {groups} groups")
    return views.reshape(tensor, (groups, tensor.shape[0] // groups, *tensor.shape[1:]))


def _ungrouped(tensor: Tensor) -> Tensor:
    return views.reshape(tensor, (tensor.shape[0] * tensor.shape[1], *tensor.shape[2:]))


def _reorder(tensor: Tensor, gates: Sequence[int]) -> Tensor:
    if not gates:
        return tensor
    grouped = _grouped(tensor, len(gates))
    return _ungrouped(views.concatenate([views.narrow(grouped, 0, gate, 1) for gate in gates]))


@lru_cache(maxsize=512)
def _parse(pattern: str) -> tuple[Side, Side]:
    sides = []
    for text in pattern.split("->"):
        tokens = re.findall(r"\([\w ]+\)|\w+|\S", text)
        if not all(re.fullmatch(r"\(?[\w ]+\)?", token) for token in tokens):
            raise ValueError(f"'{pattern}' is not written like 'a (b c) -> c a b'")
        sides.append(
            tuple(tuple(a for a in token.strip("()").split() if a != "1") for token in tokens)
        )
    axes = [sorted(axis for group in side for axis in group) for side in sides]
    if len(sides) != 2 or axes[0] != axes[1] or len(set(axes[0])) != len(axes[0]):
        raise ValueError(f"'{pattern}' cannot be inverted: each axis must stand once on each side")
    return sides[0], sides[1]


@lru_cache(maxsize=512)
def _permutation(before: Side, after: Side) -> list[int] | None:
    """Most patterns only reorder whole axes."""
    is_plain = all(len(group) == 1 and not group[0].isdigit() for group in (*before, *after))
    return [before.index(group) for group in after] if is_plain else None


def rearrange(tensor: Tensor, pattern: str, settings: Settings, backwards: bool = False) -> Tensor:
    """Reshape and permute. An axis named after a setting, or by a number, has that size."""
    before, after = _parse(pattern)[:: -1 if backwards else 1]
    if len(before) != len(tensor.shape):
        raise ValueError(f"{tensor!r} does not have the {len(before)} axes of '{pattern}'")
    if (axes := _permutation(before, after)) is not None:
        return views.permute(tensor, axes)
    sizes: dict[str, int] = {}
    for group, length in zip(before, tensor.shape):
        free = [axis for axis in group if len(axis) == 1 and not axis.isdigit()] or list(group[-1:])
        if len(free) > 1:
            raise MissingSetting(free[0])
        for axis in group:
            if axis.isdigit() or axis not in free:
                sizes[axis] = int(axis) if axis.isdigit() else settings.size(axis)
        known = prod(sizes.get(axis, 1) for axis in group)
        sizes.update((axis, length // known) for axis in free if axis not in sizes)
        if prod(sizes[axis] for axis in group) != length:
            raise ValueError(f"{tensor!r} does not fit '{pattern}'")
    if backwards:
        joined = {axis for group in after if len(group) > 1 for axis in group if len(axis) > 1}
        settings.measured.update(
            (g[0], sizes[g[0]]) for g in before if len(g) == 1 and g[0] in joined
        )
    names = [axis for group in before for axis in group]
    tensor = views.reshape(tensor, [sizes[axis] for axis in names])
    tensor = views.permute(tensor, [names.index(axis) for group in after for axis in group])
    return views.reshape(tensor, [prod(sizes[axis] for axis in group) for group in after])
