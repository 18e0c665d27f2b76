"""safetensors: a length, a JSON header, then every tensor's bytes with no gaps."""

from __future__ import annotations

import json
import struct
from typing import Any

from ..common import limits
from ..common.errors import OutputError, damaged
from ..common.records import Json
from ..storage.output import Output
from ..tensors import dtypes
from ..tensors.tensor import Stored, Tensor, Unreadable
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
}
_OWN_KEY = "convention"


def sniff(source: Source) -> bool:
    """Whether a plausible length is followed by a JSON object."""
    return source.head[5:8] == bytes(3) and source.head[8:].lstrip()[:1] == b"{"


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    entries = dict(pairs)
    if len(entries) != len(pairs):
        raise ValueError("its header has a name twice")
    return entries


def read(source: Source) -> Checkpoint:
    """The convention comes from the metadata, where the writer left a tag there."""
    blob = source.file
    size = int.from_bytes(source.head[:8], "little")
    limits.HEADER.check(blob.label, size)
    text = blob.read(8, size)
    limits.ENTRIES.check(blob.label, text.count(b'"data_offsets"'))
    header = json.loads(text, object_pairs_hook=_unique)
    metadata = {str(k): str(v) for k, v in (header.pop("__metadata__", None) or {}).items()}
    entries = sorted(header.items(), key=lambda item: item[1]["data_offsets"])
    data = blob.window(8 + size, entries[-1][1]["data_offsets"][1] if entries else 0)
    tensors: dict[str, Tensor] = {}
    position = 0
    for name, entry in entries:
        start, end = entry["data_offsets"]
        if start != position:
            raise damaged(blob.label, f"the bytes of '{name}' overlap another's or leave a gap")
        position = end
        if dtype := _CODES.get(entry["dtype"]):
            tensors[name] = Stored.filling(data.window(start, end - start), dtype, entry["shape"])
        else:
            tensors[name] = Unreadable(f"of the type {entry['dtype']!s:.40}")
    tag = metadata.get("format", "")
    convention = _CONVENTIONS.get(metadata.get(_OWN_KEY, "") if tag == "np" else tag)
    checkpoint = Checkpoint("safetensors", {name: tensors[name] for name in header}, convention)
    checkpoint.metadata, checkpoint.assumed_convention = metadata, "torch"
    checkpoint.usual_convention = "paddle" if tag == "np" else None
    return checkpoint


def write(tensors: dict[str, Tensor], output: Output) -> None:
    """The metadata is tagged with the output's convention."""
    if "__metadata__" in tensors:
        raise OutputError("safetensors reserves the name '__metadata__'.", "Use --rename.")
    metadata = {"format": "pt", **output.metadata}  # with no convention known, the source's tag
    if convention := output.convention:
        metadata["format"] = _TAGS.get(convention, convention)
    if convention == "paddle":
        metadata[_OWN_KEY] = convention
    elif convention and metadata.get(_OWN_KEY) == "paddle":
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
