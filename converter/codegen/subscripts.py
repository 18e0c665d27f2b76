"""Joins slices, selections and new axes into subscripts, as in `x[:, None, 1:]`."""

from __future__ import annotations

from typing import Any

from ..frameworks.child.traces import Node, Ref, refs_in
from .graph import Graph

_ALL: dict[str, Any] = {"start": None, "end": None, "step": None}
_TAKING, _PUTTING = ("slice", "select", "unsqueeze"), ("slice_scatter", "select_scatter")


def join_subscripts(graph: Graph) -> None:
    """Turn such nodes into `subscript` and `assign`, whose `index` has an item for each axis."""
    uses = graph.use_counts()
    joined: dict[int, tuple[Ref, list[Any]]] = {}
    for node in graph.order:
        if node.operator not in (*_TAKING, *_PUTTING):
            continue
        x: Ref = node.arguments["x"]
        before = graph.by_id[x.id]
        index = _with_step([_ALL] * len(before.shape), node)
        assert index is not None
        if node.operator in _PUTTING:
            node.arguments = {"x": x, "index": _shortest(index), "src": node.arguments["src"]}
            node.operator, node.stated = "assign", []
            continue
        is_chained = x.id in joined and uses[x.id] == 1 and before.call == node.call
        if is_chained and (longer := _with_step(joined[x.id][1], node)) is not None:
            x, index = joined[x.id][0], longer
        elif node.operator == "unsqueeze":  # alone, that word is clearer
            joined[node.id] = x, index
            continue
        joined[node.id] = x, index
        node.operator, node.stated = "subscript", []
        node.arguments = {"x": x, "index": _shortest(index)}
    graph.drop_dead_code()


def _with_step(index: list[Any], node: Node) -> list[Any] | None:
    """Return an index with one more step, or None if that concerns an axis that is cut already."""
    kept = [at for at, item in enumerate(index) if item is None or isinstance(item, dict)]
    arguments = node.arguments
    if node.operator == "unsqueeze":
        at = [*kept, len(index)][arguments["dim"]]
        return [*index[:at], None, *index[at:]]
    at = kept[arguments["dim"]]
    if index[at] != _ALL:
        return None
    item = arguments["index"] if "index" in arguments else {end: arguments[end] for end in _ALL}
    longer = [*index[:at], item, *index[at + 1 :]]
    # A graph forgets the size of a fixed slice that stands beside a free one.
    are_free = {any(refs_in(own)) for own in longer if isinstance(own, dict) and own != _ALL}
    return longer if len(are_free) < 2 else None


def _shortest(index: list[Any]) -> list[Any]:
    """Leave out the whole axes at the end, or else write `...` for several at the start."""
    end = len(index)
    while end > 1 and index[end - 1] == _ALL:
        end -= 1
    start = next((at for at, item in enumerate(index) if item != _ALL), 0)
    return [..., *index[start:]] if end == len(index) and start > 1 else index[:end]
