"""DTensor and ShardedTensor, as one rank pickles them: its pieces, and where they lie."""

from itertools import product
from math import prod
from typing import Any

from ...tensors import views
from ...tensors.boxes import Shape
from ...tensors.tensor import Share, Tensor, Unreadable, checked_shape
from ..pickles.interpreter import PickleInterpreter, attributes
from ..pickles.parser import Call

Spans = list[range]  # the places on one axis that a rank holds, in the order that it holds them


def read(reader: PickleInterpreter, kind: str, arguments: Any, state: Any) -> Tensor:
    """`arguments` describe the whole tensor, and `state` this rank's share."""
    whole = checked_shape(_ints(arguments[2]), reader.label)
    if kind == "ShardedTensor":
        shards = map(attributes, state[0])
        pieces = [
            (tuple(attributes(shard["metadata"])["shard_offsets"]), reader.value(shard["tensor"]))
            for shard in shards
        ]
        return _share(whole, pieces, attributes(state[2])["local_world_size"])
    fields = state[1] if isinstance(state, tuple) else state
    spec = attributes(fields["_spec"])
    mesh = attributes(spec["mesh"])
    sizes, held = _mesh_shape(reader, mesh), [[range(size)] for size in whole]
    for placement, count, at in zip(spec["placements"], sizes, mesh["_coordinate_on_dim"]):
        if placement.name.endswith("Shard"):
            attrs = attributes(placement)
            held[attrs["dim"]] = _chunks(
                held[attrs["dim"]], attrs.get("split_factor", 1), count, at
            )
        elif not placement.name.endswith("Replicate"):
            return Unreadable("a DTensor whose ranks hold summands")
    local = reader.value(fields["_local_tensor"])
    if local.count != prod(sum(map(len, spans)) for spans in held):
        return Unreadable("a DTensor that is split unevenly along two axes of its mesh")
    return _share(whole, _pieces(local, held) if local.count else [], prod(sizes))


def _share(whole: Shape, pieces: list[tuple[Shape, Tensor]], ranks: int) -> Tensor:
    is_whole = len(pieces) == 1 and pieces[0][1].shape == whole and ranks == 1
    return pieces[0][1] if is_whole else Share(whole, pieces, ranks)


def _ints(size: Any) -> Any:
    return size.arguments[0] if isinstance(size, Call) else size


def _mesh_shape(reader: PickleInterpreter, mesh: dict[str, Any]) -> list[int]:
    """torch has kept it as a tensor, as one layout, and as a layout for each axis."""
    if "_layout" not in mesh:
        return list(reader.value(mesh.get("mesh", mesh.get("_mesh"))).shape)
    layout = attributes(mesh["_layout"])
    axes = (
        [attributes(placed)["shape"] for placed in layout["axes"]]
        if "axes" in layout
        else layout["shape"]
    )
    return [prod(axis) if isinstance(axis, tuple) else axis for axis in axes]


def _chunks(spans: Spans, parts: int, count: int, at: int) -> Spans:
    """Chunk number `at` of `count`, from each of so many `parts`."""
    return [span for part in range(parts) for span in _chunk(_chunk(spans, parts, part), count, at)]


def _chunk(spans: Spans, count: int, at: int) -> Spans:
    """As torch.chunk cuts: all chunks but the last have one size, so some may be empty."""
    size = -(-sum(map(len, spans)) // count)
    start, found = at * size, []
    for span in spans:
        found.append(span[max(start, 0) : max(start + size, 0)])
        start -= len(span)
    return [span for span in found if span]


def _pieces(local: Tensor, held: list[Spans]) -> list[tuple[Shape, Tensor]]:
    pieces = []
    for choice in product(*(range(len(spans)) for spans in held)):
        piece = local
        for axis, (spans, at) in enumerate(zip(held, choice)):
            piece = views.narrow(piece, axis, sum(map(len, spans[:at])), len(spans[at]))
        pieces.append((tuple(spans[at].start for spans, at in zip(held, choice)), piece))
    return pieces
