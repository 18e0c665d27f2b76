"""The initializers of an ONNX model, inline or in external files."""

import re
from functools import partial

from ...common import limits
from ...common.errors import SourceError, cut_off, damaged
from ...tensors import dtypes
from ...tensors.blobs import Blob
from ...tensors.tensor import Stored, Tensor, Unreadable
from ..checkpoint import Checkpoint
from ..containers.protobuf import Message, packed_integers
from ..source import Source
from . import layers

_CODES = dtypes.table(
    float32=1, uint8=2, int8=3, uint16=4, int16=5, int32=6, int64=7, bool=9, float16=10, float64=11,
    uint32=12, uint64=13, complex64=14, complex128=15, bfloat16=16, float8_e4m3fn=17,
    float8_e4m3fnuz=18, float8_e5m2=19, float8_e5m2fnuz=20,
)  # fmt: skip


def sniff(source: Source) -> bool:
    """Whether it starts with an IR version and another field of a model."""
    return bool(re.match(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]", source.head))


def _graph(graph: Message, source: Source, found: dict[str, Tensor], depth: int = 0) -> None:
    """Add the tensors of a graph, and of the graphs inside its nodes, to `found`."""
    limits.NESTING.check(source.label, depth)
    limits.ENTRIES.check(source.label, len(found) + len(graph.all(5)))
    for message in graph.messages(5):
        if (name := message.text(8)) in found and not depth:
            raise damaged(source.label, f"it holds '{name}' twice")
        found[name if name not in found else f"{name}#{len(found)}"] = _tensor(message, source)
    for sparse in graph.messages(15):
        found[sparse.message(1).text(8)] = Unreadable("a sparse tensor")
    # Some exporters, Paddle's among them, write every weight as a Constant node.
    use_constants = not found
    for node in graph.messages(1):
        for attribute in node.messages(5):
            if attribute.last(6):
                _graph(attribute.message(6), source, found, depth + 1)
            elif use_constants and attribute.last(5) and node.text(4) == "Constant":
                found[node.text(2)] = _tensor(attribute.message(5), source)


def read(source: Source) -> Checkpoint:
    """The initializers, as the exporter named and moved them. Only the graph shows their layers."""
    model = Message(source.file)
    if model.last(7) is None:
        raise cut_off(source.label, "the ONNX model has no graph")
    tensors: dict[str, Tensor] = {}
    _graph(model.message(7), source, tensors)
    checkpoint = Checkpoint("onnx", tensors, None)
    checkpoint.restore = partial(layers.restored, model)
    return checkpoint


def _tensor(message: Message, source: Source) -> Tensor:
    if (dtype := _CODES.get(message.integer(2))) is None:
        return Unreadable(f"of ONNX's type {message.integer(2)}")
    shape = message.integers(1)
    if message.integer(14) == 1:
        place = {entry.text(1): entry.text(2) for entry in message.messages(13)}
        if source.parent is None:
            raise SourceError(f"{source.label}: its external data is missing.")
        file = source.parent.need(place["location"], source.label)
        tensor = Stored(file, dtype, shape, int(place.get("offset", 0)))
        if int(place.get("length", tensor.nbytes)) != tensor.nbytes:
            raise damaged(source.label, f"the length of '{message.text(8)}' is not its shape's")
        return tensor
    return Stored.filling(
        message.last(9) or _listed(message, dtype.size, source.label), dtype, shape
    )


def _listed(message: Message, size: int, label: str) -> Blob:
    """Values stored as a list. Packed floats are raw bytes; narrow floats are listed as bits."""
    floats = message.fixed(4, 4, label) or message.fixed(10, 8, label)
    integers = message.integers(5) + message.integers(7) + message.integers(11)
    return floats or packed_integers(integers, size, label)
