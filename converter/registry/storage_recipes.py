"""A recipe says how a layer's tensors are stored, and gives the operations for both ways."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from ..tensors.operations import (
    Add,
    Constant,
    Join,
    Multiply,
    ReorderGates,
    ResizeGrid,
    Reverse,
    Shift,
    Split,
    Transpose,
)
from ..tensors.tensor import Tensor
from ..tensors.values import Value
from .settings import MissingSetting, Settings

_Side = tuple[tuple[str, ...], ...]


class Recipe(NamedTuple):
    """To store: reorder each part's gates, join or add the parts, then rearrange the axes."""

    pattern: str = ""  # such as "(heads d) in -> in heads d"
    gates: tuple[int, ...] = ()  # stored gate g is the reference's gate gates[g]
    groups: str | int = 1  # the parts alternate this many times
    shares: tuple[str | int, ...] = ()  # each part's rows, where they differ
    summed: bool = False
    reversed: tuple[int, ...] = ()  # axes along which it is stored back to front
    plus: float = 0  # added to each stored value
    times: str = ""  # an expression by which each stored value is multiplied
    skip: int = 0  # so many first rows are not stored
    grid: str = ""  # a table of positions is stored for so many patches on a side

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Recipe:
        """From an entry of a mapping file. Raises ValueError if it cannot be inverted."""
        recipe = cls(
            entry.get("as", ""),
            tuple(entry.get("gates", ())),
            entry.get("groups", 1),
            tuple(entry.get("shares", ())),
            entry.get("sum", False),
            tuple(entry.get("reversed", ())),
            entry.get("plus", 0),
            entry.get("times", ""),
            entry.get("skip", 0),
            entry.get("grid", ""),
        )
        if recipe.pattern:
            _parse(recipe.pattern)
        if sorted(recipe.gates) != list(range(len(recipe.gates))):
            raise ValueError(f"the gates {list(recipe.gates)} are not a reordering of 0, 1, ...")
        return recipe

    def store(self, parts: Sequence[Value], settings: Settings) -> Value:
        """The stored tensor, from the parts as the reference framework keeps them."""
        if self.gates:
            parts = [part.then(ReorderGates(self.gates)) for part in parts]
        value = parts[0]
        if len(parts) > 1:
            value = Value.made(Add() if self.summed else self._join(parts, settings), *parts)
        if self.reversed:
            value = value.then(Reverse(self.reversed))
        if self.plus:
            value = value.then(Shift(self.plus))
        if self.times and (factor := settings.evaluate(self.times)) != 1:
            value = value.then(Multiply(factor))
        if self.skip:
            value = skip_rows(value, self.skip)
        if self.grid and value.tensor.shape[1] != 1 + (side := settings.size(self.grid)) ** 2:
            value = value.then(ResizeGrid(side))
        return rearrange(value, self.pattern, settings) if self.pattern else value

    def load(self, value: Value, count: int, settings: Settings) -> list[Value]:
        """The `count` parts, from the stored tensor: the inverses of `store`, last first."""
        if self.pattern:
            value = rearrange(value, self.pattern, settings, backwards=True)
        if self.skip:
            value = skip_rows(value, -self.skip)
        if self.times and (factor := settings.evaluate(self.times)) != 1:
            value = value.then(Multiply(factor).inverse())
        if self.plus:
            value = value.then(Shift(self.plus).inverse())
        if self.reversed:
            value = value.then(Reverse(self.reversed))
        parts = [value]
        if count > 1:
            merge = Add() if self.summed else self.join_into(value.tensor, count, settings)
            parts = [value.then(merge.inverse(part)) for part in range(count)]
        if self.gates:
            parts = [part.then(ReorderGates(self.gates).inverse()) for part in parts]
        return parts

    def _join(self, parts: Sequence[Value], settings: Settings) -> Join:
        rows = tuple(_rows(part.tensor) for part in parts)
        return Join(rows, settings.size(self.groups, rows=sum(rows)))

    def join_into(self, whole: Tensor, count: int, settings: Settings) -> Join:
        """The join that would make `whole` of `count` parts."""
        rows = _rows(whole)
        sizes = [settings.size(share, rows=rows) for share in self.shares]
        sizes = sizes or [rows // count] * count
        groups = settings.size(self.groups, rows=rows)
        if not rows or sum(sizes) != rows or any(size % groups for size in sizes):
            raise ValueError(f"cannot split {rows} rows into {count} parts in {groups} groups")
        return Join(tuple(sizes), groups)


def skip_rows(value: Value, count: int) -> Value:
    """Leave out so many first rows. Below 0, put rows of zeros before them."""
    rows, *rest = value.tensor.shape
    if abs(count) >= rows:
        raise ValueError(f"{value.tensor!r} has too few rows")
    if count > 0:
        return value.then(Split((count, rows - count), 1, 1))
    zeros = Value.made(Constant(value.tensor.dtype, (-count, *rest), 0))
    return Value.made(Join((-count, rows)), zeros, value)


def _rows(tensor: Tensor) -> int:
    return tensor.shape[0] if tensor.shape else 0


@lru_cache(maxsize=512)
def _parse(pattern: str) -> tuple[_Side, _Side]:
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
def _plain_transpose(before: _Side, after: _Side) -> Transpose | None:
    """Most patterns only reorder whole axes."""
    is_plain = all(len(group) == 1 and not group[0].isdigit() for group in (*before, *after))
    return Transpose(tuple(before.index(group) for group in after)) if is_plain else None


def rearrange(value: Value, pattern: str, settings: Settings, backwards: bool = False) -> Value:
    """Reshape and permute. An axis named after a setting, or by a number, has that size."""
    before, after = _parse(pattern)
    if backwards:
        before, after = after, before
    if len(before) != len(value.tensor.shape):
        raise ValueError(f"{value.tensor!r} does not have the {len(before)} axes of '{pattern}'")
    if transpose := _plain_transpose(before, after):
        return value if before == after else value.then(transpose)
    sizes = _axis_sizes(value.tensor, before, pattern, settings)
    if backwards:  # a stored axis of its own, such as `heads`, tells that setting
        joined = {axis for group in after if len(group) > 1 for axis in group if len(axis) > 1}
        for group in before:
            if len(group) == 1 and group[0] in joined:
                settings.measured[group[0]] = sizes[group[0]]
    names = [axis for group in before for axis in group]
    order = tuple(names.index(axis) for group in after for axis in group)
    if order != tuple(range(len(names))):
        value = value.reshaped([sizes[axis] for axis in names]).then(Transpose(order))
    return value.reshaped([prod(sizes[axis] for axis in group) for group in after])


def _axis_sizes(tensor: Tensor, side: _Side, pattern: str, settings: Settings) -> dict[str, int]:
    """In each group one axis is free, and takes what the others leave of the tensor's size."""
    sizes: dict[str, int] = {}
    for group, length in zip(side, tensor.shape):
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
    return sizes


def stacked(parts: Sequence[Value]) -> Value:
    """One tensor of them all."""
    shape = parts[0].tensor.shape
    whole = Value.made(Join((shape[0],) * len(parts)), *parts) if parts[1:] else parts[0]
    return whole.reshaped((len(parts), *shape))


def unstacked(whole: Value, number: int) -> Value:
    """One expert's part."""
    count, rows, *rest = whole.tensor.shape
    return whole.reshaped((count * rows, *rest)).then(Split((rows,) * count, 1, number))
