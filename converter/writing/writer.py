"""Hands tensors, or a whole tree, to the writer of the destination's format."""

from collections.abc import Mapping
from typing import Any

from ..common.errors import OutputError, listed
from ..common.questions import question
from ..formats import shards
from ..storage.output import Output
from ..tensors.tensor import Tensor
from .destination import Destination


def check_dtypes(
    tensors: Mapping[str, Tensor], destination: Destination, quantised: str = ""
) -> None:
    """Raise if the format cannot hold a tensor's dtype. `quantised` tensors cannot be cast."""
    format = destination.format
    held = set(format.implementation.DTYPES)
    if refused := {name: t.dtype for name, t in tensors.items() if t.dtype not in held}:
        questions = []
        if quantised:
            remedy = f"It is quantised ({quantised}), so they cannot be cast. Pick another format."
        elif all(dtype.is_float for dtype in refused.values()):
            remedy = "Pass --dtype float32."
            text = f"{format.name} cannot hold its precision"
            questions.append(question("The source", text, ["--dtype float32"]))
        else:
            remedy = "Leave them out with --drop, or pick another format."
        raise OutputError(
            f"{destination.path}: {format.name} cannot hold the type of:\n"
            + listed(f"{name} ({dtype})" for name, dtype in refused.items()),
            remedy,
        ).asking(*questions)


def write(content: Any, destination: Destination, output: Output) -> None:
    """Lay out the content in the destination's format, in shards if those were asked for."""
    writer = getattr(destination.format.implementation, destination.format.writer or "")
    if destination.shard_bytes:
        shards.write_sharded(content, destination.shard_bytes, output, writer)
    else:
        writer(content, output)


def check_overflows(tensors: Mapping[str, Tensor]) -> None:
    """Compute the tensors that are cast to a narrower range, which raises if a value overflows."""
    for tensor in filter(_may_overflow, tensors.values()):
        for _ in tensor.blocks():
            pass


def _may_overflow(tensor: Tensor) -> bool:
    is_narrow = tensor.dtype.name.startswith(("float16", "float8"))
    return any(
        _may_overflow(source)
        or (source.dtype != tensor.dtype and (is_narrow or source.dtype.name == "float64"))
        for source in tensor.inputs
    )
