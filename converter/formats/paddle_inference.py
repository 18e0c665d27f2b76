"""Exported Paddle models: `.pdiparams` holds unnamed tensors, sorted by the program's names."""

import re
from collections.abc import Iterator
from typing import Any

from ..common import limits
from ..common.errors import SourceError, cut_off
from ..common.json_data import json_value
from ..common.remarks import Code, Remark
from ..tensors import dtypes
from ..tensors.blobs import Blob
from ..tensors.tensor import Stored
from .checkpoint import Checkpoint
from .containers.protobuf import Message
from .pickles.parser import Pickle
from .source import Source

_CODES = dtypes.table(
    bool=0, int16=1, int32=2, int64=3, float16=4, float32=5, float64=6, uint8=20, int8=21,
    bfloat16=22, complex64=23, complex128=24,
)  # fmt: skip
_DENSE_TENSOR = 7
_ROLES = {"w_0": "weight", "b_0": "bias", "w_1": "_mean", "w_2": "_variance"}


def sniff(source: Source) -> bool:
    """Whether it starts with a tensor's header."""
    head = source.head
    return head[:16] == bytes(16) and head[17:21] == b"\0\0\0\x08"


def _tensors(blob: Blob) -> Iterator[Stored]:
    """Each is a version, its level-of-detail tables, a version, a description and the bytes."""
    position = 0

    def number(width: int) -> int:
        nonlocal position
        position += width
        return int.from_bytes(blob.read(position - width, width), "little")

    while position < blob.size:
        if number(4) or number(8) or number(4):
            raise ValueError("a tensor's header is unreadable")
        size = number(4)
        description = Message(blob.window(position, size))
        dtype = _CODES[description.integer(1)]
        tensor = Stored(blob, dtype, description.integers(2), position + size)
        position += size + tensor.nbytes
        yield tensor


def _json_parameters(node: Any) -> Iterator[tuple[str, list[int]]]:
    for region in node.get("regions", ()):
        for block in region["blocks"]:
            for operation in block["ops"]:
                # A recurrent layer's dropout state is a parameter that is not saved.
                if operation["#"] == "p" and operation.get("OA", [True])[0]:
                    yield operation["A"][3], operation["O"]["TT"]["D"][1]
                yield from _json_parameters(operation)


def _program(source: Source, stem: str) -> dict[str, list[int]] | None:
    """The shape of each parameter that the program names."""
    if blob := source.sibling(f"{stem}.json"):
        return dict(_json_parameters(json_value(blob.read_all(), blob.label)["program"]))
    if blob := source.sibling(f"{stem}.pdmodel") or source.sibling("__model__"):
        return {
            variable.text(1): variable.message(2).message(3).message(1).integers(2)
            for block in Message(blob).messages(1)
            for variable in block.messages(3)
            if variable.integer(3) and variable.message(2).integer(1) == _DENSE_TENSOR
        }
    return None


def read(source: Source) -> Checkpoint:
    """The tensors, named from the program beside them."""
    tensors = []
    for tensor in _tensors(source.file):
        tensors.append(tensor)
        limits.ENTRIES.check(source.label, len(tensors))
    program = _program(source, source.name.rpartition(".")[0])
    if program is None:
        checkpoint = Checkpoint(
            "paddle", {f"tensor_{i}": t for i, t in enumerate(tensors)}, "paddle"
        )
        text = "No .json or .pdmodel lies beside it, so its tensors have no names."
        checkpoint.remarks.append(Remark(Code.SOURCE, text))
        return checkpoint
    names = sorted(program)
    if len(tensors) < len(names):
        raise cut_off(source.label, f"it holds {len(tensors)} of {len(names)} tensors")
    if len(tensors) > len(names) or any(
        list(t.shape) != program[n] for n, t in zip(names, tensors)
    ):
        raise SourceError(
            f"{source.label}: its tensors are not those of the program beside it.",
            "Keep the .pdiparams with the .json or .pdmodel of the same export.",
        )
    checkpoint = Checkpoint("paddle", dict(zip(names, tensors)), "paddle")
    info = source.sibling(f"{source.name}.info")
    structured = Pickle(info).root if info else {}
    for name in names:
        if readable := structured.get(name, {}).get("structured_name"):
            checkpoint.readable_names[name] = str(readable)
        elif match := re.fullmatch(r"((?:linear|conv|embedding|\w*norm)\w*)\.(w_[012]|b_0)", name):
            checkpoint.readable_names[name] = f"{match[1]}.{_ROLES[match[2]]}"
    return checkpoint
