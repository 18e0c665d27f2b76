"""The link, which says how one tensor of the target is made from tensors of the source."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from ...common.remarks import Remark
from ...registry.settings import Settings
from ...registry.storage_recipes import rearrange, skip_rows
from ...tensors.boxes import Shape
from ...tensors.dtypes import FLOAT32
from ...tensors.operations import (
    Add,
    Constant,
    FoldBias,
    FoldNormBias,
    FoldNormWeight,
    Join,
    NormPart,
    ReorderBlocks,
    ReorderGates,
    Reverse,
    Split,
)
from ...tensors.values import Value
from ..plan import Equality, LayerPair, Method, Pairing, Parity

Sizes: TypeAlias = tuple[tuple[str, int], ...]
Combine: TypeAlias = Literal["", "join", "add", "subtract", "fold_weight", "fold_bias"]
ZEROS = ""  # among the sources of a join: a part that the source's model lacks


class Link(NamedTuple):
    """One output tensor. The steps apply in the order of the fields; patterns are as in `as`."""

    to: str
    sources: tuple[str, ...] = ()  # with none and no `fill`, the target keeps its own values
    reversed: Shape = ()  # axes of each source, as of a transposed convolution's kernel
    blocks: Shape = ()  # the sizes of what a concatenation has joined along `block_axis`
    block_order: Shape = ()
    block_axis: int = 0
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
    norm_part: str = ""  # of the weight made so far, for a target with a norm along `norm_axis`
    norm_axis: int = 0
    sizes: Sizes = ()  # those that the patterns name, and the `groups` in which parts alternate
    fill: float | None = None  # a constant, in the `shape` that follows
    shape: Shape = ()
    axis: int = 0  # of a weight that a batch norm is folded into: its channels
    epsilon: float = 0.0
    value: Value | None = None  # replaces the steps, where conventions or a template prescribe them
    place: str = ""  # the file and line that state the link, for errors

    @classmethod
    def of(cls, to: str, value: Value) -> Link:
        """Return the link whose operations are those of `value`."""
        return cls(to, value=value)


@dataclass
class Port:
    """The links between two models, and what becomes of the source tensors that no link reads."""

    method: Method
    description: str
    convention: str | None  # of the target
    values: Mapping[str, Value]  # the source's tensors, under the names that the links use
    links: list[Link] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)  # the reason, by source tensor
    equalities: list[Equality] = field(default_factory=list)
    unused_parts: list[str] = field(default_factory=list)  # of layers that are paired part by part
    layers: list[LayerPair] = field(default_factory=list)
    parity: Parity = field(default_factory=Parity)
    pairing: Pairing = field(default_factory=Pairing)
    remarks: list[Remark] = field(default_factory=list)
    asked_settings: set[str] = field(default_factory=set)
    is_by_layers: bool = False  # the user knows the links as pairs of layers


def value_of(link: Link, values: Mapping[str, Value]) -> Value:
    """Return the value that a link makes. Raises ValueError if the sources do not fit."""
    if link.value:
        return link.value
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
    value = rearrange(value, link.write, sizes) if link.write else value
    axis = None if link.norm_axis < 0 else link.norm_axis
    return value.then(NormPart(link.norm_part, axis)) if link.norm_part else value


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
    if link.blocks:
        value = value.then(ReorderBlocks(link.block_axis, link.blocks, link.block_order))
    if link.read:
        value = rearrange(value, link.read, sizes)
    if link.skip:
        value = skip_rows(value, link.skip)
    if link.shares:
        unit, rest = divmod(next(iter(value.tensor.shape), 0), sum(link.shares))
        rows = tuple(unit * share for share in link.shares)
        if rest or link.part >= len(rows) or any(row % groups for row in rows):
            raise ValueError(f"{value.tensor!r} has no such part")
        value = value.then(Split(rows, groups, link.part))
    if sorted(link.gates) != list(range(len(link.gates))):
        raise ValueError("`gates` must list each gate once, counted from 0")
    return value.then(ReorderGates(link.gates)) if link.gates else value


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
