"""A link as data, which `learning` finds and a mapping file states, and the value that it makes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from ...common.records import frozen
from ...common.remarks import Remark
from ...registry.recipes import rearrange
from ...registry.settings import Settings
from ...tensors.boxes import Shape
from ...tensors.dtypes import FLOAT32
from ...tensors.operations import (
    Add,
    Constant,
    FoldBias,
    FoldNormBias,
    FoldNormWeight,
    Join,
    ReorderGates,
    Reverse,
    Split,
)
from ...tensors.values import Value
from ..plan import LayerPair

Sizes: TypeAlias = tuple[tuple[str, int], ...]
Combine: TypeAlias = Literal["", "join", "add", "subtract", "fold_weight", "fold_bias"]
ZEROS = ""  # among the sources of a join: a part that the source's model lacks


class Link(NamedTuple):
    """The steps apply in the order of the fields. Patterns are written as a mapping file's `as`."""

    to: str
    sources: tuple[str, ...] = ()  # with none and no `fill`, the target keeps its own values
    reversed: Shape = ()  # axes of each source, as of a transposed convolution's kernel
    read: str = ""  # brings each source's rows to the front
    skip: int = 0  # its first rows, to leave out; or, below 0, rows of zeros to put before them
    part: int = 0  # of a fused tensor, whose rows are shared out as `shares` say
    order: Shape = ()  # with it, all the parts are taken, to be joined in `new_groups`
    shares: Shape = ()
    gates: Shape = ()
    combine: Combine = ""
    reorder: str = ""  # moves rows or columns, as rotary halves and flattened images need
    reordered_parts: int = 0  # if not 0, it moves only the first so many parts of a join
    write: str = ""  # gives the target's shape
    sizes: Sizes = ()  # those that the patterns name, and the `groups` in which parts alternate
    fill: float | None = None  # a constant, in the `shape` that follows
    shape: Shape = ()
    axis: int = 0  # of a weight that a batch norm is folded into: its channels
    epsilon: float = 0.0


class Learnt(NamedTuple):
    """All that running two models showed. Links name the target's tensors as its file does."""

    source_convention: str
    links: tuple[Link, ...]
    unproved: Mapping[str, str] = frozen({})  # the target's tensors that no run used, and why
    unused: Mapping[str, str] = frozen({})  # the source's tensors that have no place, and why
    copies: Mapping[str, str] = frozen({})  # those of them that equal another, with its name
    layers: tuple[LayerPair, ...] = ()
    outputs: tuple[tuple[int, int], ...] = ()  # which of the source's is which of the target's
    remarks: tuple[Remark, ...] = ()


def value_of(link: Link, values: Mapping[str, Value]) -> Value:
    """What a link makes of the source's values. Raises ValueError if they do not fit it."""
    if link.fill is not None:
        return Value.made(Constant(FLOAT32, link.shape, link.fill))
    sizes = Settings(dict(link.sizes))
    groups, new_groups = (dict(link.sizes).get(name, 1) for name in ("groups", "new_groups"))
    parts = _parts(link, values, sizes, groups)
    for at in range(link.reordered_parts):
        parts[at] = rearrange(parts[at], link.reorder, sizes)
    value = _combined(link, parts, new_groups if link.order else groups)
    if link.reorder and not link.reordered_parts:
        value = rearrange(value, link.reorder, sizes)
    return rearrange(value, link.write, sizes) if link.write else value


def _parts(link: Link, values: Mapping[str, Value], sizes: Settings, groups: int) -> list[Value]:
    if link.order:
        if sorted(link.order) != list(range(len(link.shares))) or link.sources[1:]:
            raise ValueError("`order` must list each part of one source once")
        whole = values[link.sources[0]]
        return [_part(link._replace(part=part), whole, sizes, groups) for part in link.order]
    found = {name: _part(link, values[name], sizes, groups) for name in link.sources if name}
    if not found:
        raise ValueError("it names no tensor")
    first = next(iter(found.values()))
    zeros = Value.made(Constant(first.tensor.dtype, first.tensor.shape, 0))
    return [found.get(name, zeros) for name in link.sources]


def _part(link: Link, value: Value, sizes: Settings, groups: int) -> Value:
    if link.reversed:
        value = value.then(Reverse(link.reversed))
    if link.read:
        value = rearrange(value, link.read, sizes)
    if link.skip:
        value = _shifted(value, link.skip)
    if link.shares:
        unit, rest = divmod(next(iter(value.tensor.shape), 0), sum(link.shares))
        rows = tuple(unit * share for share in link.shares)
        if rest or link.part >= len(rows) or any(own % groups for own in rows):
            raise ValueError(f"{value.tensor!r} has no such part")
        value = value.then(Split(rows, groups, link.part))
    if sorted(link.gates) != list(range(len(link.gates))):
        raise ValueError("`gates` must list each gate once, counted from 0")
    return value.then(ReorderGates(link.gates)) if link.gates else value


def _shifted(value: Value, skip: int) -> Value:
    rows, *rest = value.tensor.shape
    if abs(skip) >= rows:
        raise ValueError(f"{value.tensor!r} has too few rows")
    if skip > 0:
        return value.then(Split((skip, rows - skip), 1, 1))
    zeros = Value.made(Constant(value.tensor.dtype, (-skip, *rest), 0))
    return Value.made(Join((-skip, rows)), zeros, value)


def _combined(link: Link, parts: list[Value], groups: int) -> Value:
    if not link.combine:
        if len(parts) > 1:
            raise ValueError("it does not say how to combine its sources")
        return parts[0]
    rows = tuple(next(iter(part.tensor.shape), 0) for part in parts)
    operations = {
        "join": Join(rows, groups),
        "add": Add(),
        "subtract": FoldBias(),
        "fold_weight": FoldNormWeight(link.axis, link.epsilon),
        "fold_bias": FoldNormBias(link.epsilon),
    }
    return Value.made(operations[link.combine], *parts)
