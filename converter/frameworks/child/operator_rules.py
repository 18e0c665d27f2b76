"""Decides whether an entry of an operator table applies to a node. Both sides import this.

The runner decomposes a node to which no entry applies, and `codegen` writes the first that does.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from .traces import DType, Node, Ref, Size, replacing


class Operand(NamedTuple):
    """A tensor or a free size, as a table's expressions see it."""

    ref: Ref
    dtype: str
    shape: Sequence[Size]
    is_fraction: bool = False  # a size that is a float

    @property
    def rank(self) -> int:
        """The number of its axes."""
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        """Whether it is a tensor of floats."""
        return "float" in self.dtype


def _one(values: Any) -> Any:
    """Return the value that all axes share, or else all values as a tuple."""
    if not isinstance(values, list):
        return values
    return values[0] if all(value == values[0] for value in values) else tuple(values)


def _each(values: Any, count: int) -> list[Any]:
    """Return a value for each of `count` axes."""
    listed = values if isinstance(values, list) else [values]
    return listed * count if len(listed) == 1 else listed


def swapped(rank: int, first: int, second: int) -> list[int]:
    """Return the order of axes in which two have changed places."""
    order = list(range(rank))
    order[first], order[second] = order[second], order[first]
    return order


def _sides(padding: Any, count: int) -> Any:
    """Return one padding for all, or one for each side of each axis."""
    return _one([side for side in _each(padding, count) for _ in range(2)])


def _by_axis(pad: list[Any], rank: int) -> list[tuple[Any, Any]]:
    """Return both sides of each axis, for a padding that lists the last axis first."""
    return [(0, 0)] * (rank - len(pad) // 2) + [*zip(pad[::2], pad[1::2])][::-1]


def _known(size: list[Any], result: Operand) -> list[Any]:
    """Return a new shape with numbers wherever the result's size is fixed."""
    return [own if isinstance(own, int) else given for given, own in zip(size, result.shape)]


def to_last(rank: int) -> list[int]:
    """Return the order of axes that puts an image's channels last."""
    return [0, *range(2, rank), 1]


def to_first(rank: int) -> list[int]:
    """Return the order of axes that puts the channels back before the pixels."""
    return [0, rank - 1, *range(1, rank - 1)]


FUNCTIONS: Mapping[str, Any] = {
    "one": _one,
    "each": _each,
    "swapped": swapped,
    "sides": _sides,
    "by_axis": _by_axis,
    "known": _known,
    "cuts": lambda sizes: [*accumulate(sizes[:-1])],
    "dtype_of": lambda tensor: DType(tensor.dtype),
    "is_tensor": lambda value: isinstance(value, Operand) and bool(value.dtype),
    "is_fixed": lambda value: not any(isinstance(item, Operand) for item in _each(value, 1)),
    "is_int": lambda value: isinstance(value, int),
    "is_list": lambda value: isinstance(value, list),
    "axes": lambda dim: dim if isinstance(dim, int) else dim[0] if len(dim) == 1 else tuple(dim),
    **{
        own.__name__: own
        for own in (to_last, to_first, all, any, float, len, range, round, tuple, zip)
    },
}


class Rule(NamedTuple):
    """When one entry applies."""

    uses: Sequence[str]  # the arguments that it mentions
    when: str

    def applies(self, values: Mapping[str, Any], stated: Sequence[str]) -> bool:
        """An entry that ignores a stated argument would compute something else."""
        if not set(stated) <= set(self.uses) <= values.keys():
            return False
        return not self.when or bool(evaluated(self.when, values))


def evaluated(expression: str, values: Mapping[str, Any]) -> Any:
    """Return the value of a table's expression. Only the package's own tables hold such."""
    return eval(_compiled(expression), {"__builtins__": {}, **FUNCTIONS, **values})


@cache
def _compiled(expression: str) -> Any:
    return compile(expression, "<table>", "eval")


def values_of(node: Node, nodes: Mapping[int, Node]) -> dict[str, Any]:
    """Return a node's arguments and its `result`, as a table's expressions see them."""

    def operand(ref: Ref) -> Operand:
        return Operand(ref, nodes[ref.id].dtype, nodes[ref.id].shape)

    result = Operand(Ref(node.id), node.dtype, node.shape, node.is_fraction)
    return {**replacing(node.arguments, operand), "result": result}
