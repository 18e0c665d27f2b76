"""safetensors: a length, a JSON header, then every tensor's bytes with no gaps."""

import json
import struct
from operator import itemgetter
from typing import Any, TypeAlias

from ..common import limits
from ..common.errors import OutputError, damaged
from ..common.json_data import most_values
from ..common.records import Json
from ..storage.output import Output
from ..tensors import dtypes
from ..tensors.blobs import Blob
from ..tensors.dtypes import DType
from ..tensors.tensor import Stored, Tensor, Unreadable
from . import mlx
from .checkpoint import Checkpoint
from .source import Source

_CODES = dtypes.table(
    bool="BOOL", uint8="U8", int8="I8", uint16="U16", int16="I16", uint32="U32", int32="I32",
    uint64="U64", int64="I64", float16="F16", bfloat16="BF16", float32="F32", float64="F64",
    complex64="C64", float8_e4m3fn="F8_E4M3", float8_e5m2="F8_E5M2", float8_e8m0fnu="F8_E8M0",
    float8_e4m3fnuz="F8_E4M3FNUZ", float8_e5m2fnuz="F8_E5M2FNUZ",
)  # fmt: skip
DTYPES = {dtype: code for code, dtype in _CODES.items()}

# The header's "format" field, as each framework's libraries write it.
_TAGS = {
    "torch": "pt",
    "oneflow": "pt",
    "mindone": "pt",
    "paddle": "np",  # the only one that PaddleNLP takes. Others write it too: see _OWN_KEY
    "tensorflow": "tf",
    "keras": "tf",
    "mindspore": "ms",
    "nnx": "flax",
    "flax_params": "flax",
}
_CONVENTIONS = {
    "pt": "torch",
    "pd": "paddle",
    "paddle": "paddle",
    "tf": "tensorflow",
    "ms": "mindspore",
    "flax": "flax",
    "keras3": "keras3",
    "gguf": "gguf",
    "mindone": "mindone",
}
_OWN_KEY = "convention"
_UNDER_ANOTHERS_TAG = ("paddle", "mindone")  # so the file names these under that key
_VALUES_OF_A_TENSOR = 12  # these count under the limit on tensors
_Entry: TypeAlias = tuple[int, int, Any, Any]  # where its bytes start and end, its dtype, its shape


def sniff(source: Source) -> bool:
    """Whether a plausible length is followed by a JSON object."""
    return source.head[5:8] == bytes(3) and source.head[8:].lstrip()[:1] == b"{"


def _object(pairs: list[tuple[str, Any]]) -> Json | _Entry:
    """A tensor's entry becomes a tuple at once, since there may be very many."""
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise ValueError("its header has a name twice")
    if type(offsets := fields.get("data_offsets")) is not list:
        return fields
    start, end = offsets
    return start, end, _CODES.get(fields["dtype"]) or fields["dtype"], fields["shape"]


def _header(blob: Blob, size: int) -> Json:
    limits.HEADER.check(blob.label, size)
    text = blob.read(8, size)
    limits.ENTRIES.check(blob.label, tensors := text.count(b'"data_offsets"'))
    limits.VALUES.check(blob.label, most_values(text) - _VALUES_OF_A_TENSOR * tensors)
    header: Json = json.loads(text, object_pairs_hook=_object)
    return header


def _tensors(header: Json, blob: Blob, first: int) -> dict[str, Tensor]:
    """In the header's order. Their bytes start at `first`, and follow one another."""
    entries = sorted(header.values(), key=itemgetter(0, 1))
    data, position = blob.window(first, entries[-1][1] if entries else 0), 0
    for entry in entries:
        if entry[0] != position or entry[1] < position:
            name = next(name for name, listed in header.items() if listed is entry)
            raise damaged(blob.label, f"the bytes of '{name}' overlap another's or leave a gap")
        position = entry[1]
    tensors: dict[str, Tensor] = {}
    for name, (start, end, dtype, shape) in header.items():
        if type(dtype) is not DType:
            tensors[name] = Unreadable(f"of the type {dtype!s:.40}")
            continue
        tensors[name] = tensor = Stored(data, dtype, shape, start)
        if tensor.nbytes != end - start:
            raise tensor.misfit(end - start)
    return tensors


def read(source: Source) -> Checkpoint:
    """The convention comes from the metadata, where the writer left a tag there."""
    size = int.from_bytes(source.head[:8], "little")
    header = _header(source.file, size)
    metadata = {str(k): str(v) for k, v in (header.pop("__metadata__", None) or {}).items()}
    tensors = _tensors(header, source.file, 8 + size)
    tag = metadata.get("format", "")
    named = metadata.get(_OWN_KEY, "")
    is_shared = tag == "np" or (named in _UNDER_ANOTHERS_TAG and _TAGS[named] == tag)
    convention = _CONVENTIONS.get(named if is_shared else tag)
    checkpoint = Checkpoint("safetensors", tensors, convention)
    checkpoint.metadata, checkpoint.assumed_convention = metadata, "torch"
    checkpoint.usual_convention = "paddle" if tag == "np" else None
    if tag == mlx.TAG:
        mlx.describe(checkpoint)
    return checkpoint


def write_for_mlx(tensors: dict[str, Tensor], output: Output) -> None:
    """Write with MLX's tag, also where the tensors are the same as torch's."""
    write(tensors, output, mlx.TAG if output.convention == "torch" else "")


def write(tensors: dict[str, Tensor], output: Output, tag: str = "") -> None:
    """The metadata is tagged with the output's convention, unless `tag` is given."""
    if "__metadata__" in tensors:
        raise OutputError("safetensors reserves the name '__metadata__'.", "Use --rename.")
    metadata = {"format": "pt", **output.metadata}  # with no convention known, the source's tag
    if convention := output.convention:
        metadata["format"] = tag or _TAGS.get(convention, convention)
    if convention in _UNDER_ANOTHERS_TAG:
        metadata[_OWN_KEY] = convention
    elif convention and metadata.get(_OWN_KEY) in _UNDER_ANOTHERS_TAG:
        del metadata[_OWN_KEY]
    header: Json = {"__metadata__": metadata}
    header.update(dict.fromkeys(tensors))
    # Widest elements first keeps every tensor aligned; the header keeps the model's order.
    laid_out = sorted(tensors.items(), key=lambda item: -item[1].dtype.size)
    position = 0
    for name, tensor in laid_out:
        offsets = [position, position + tensor.nbytes]
        position += tensor.nbytes
        header[name] = {
            "dtype": DTYPES[tensor.dtype],
            "shape": tensor.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(len(text) + 8) % 64)
    file = output.file()
    file.write(struct.pack("<Q", len(text)) + text)
    for _, tensor in laid_out:
        file.tensor(tensor)
