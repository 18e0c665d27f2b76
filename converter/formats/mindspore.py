"""MindSpore: a stream of protobuf values. A large tensor is several values with one name."""

import re
from typing import Any

from ..common import limits
from ..common.errors import OutputError, damaged
from ..storage.output import Output
from ..tensors import dtypes, views
from ..tensors.blobs import Blob, Checked, Joined
from ..tensors.checksums import CRC32
from ..tensors.tensor import Stored, Tensor, Unreadable
from .checkpoint import Checkpoint
from .containers.protobuf import Message, field, fields
from .source import Source

_CODES = dtypes.table(
    int8="Int8", uint8="UInt8", int16="Int16", uint16="UInt16", int32="Int32", uint32="UInt32",
    int64="Int64", uint64="UInt64", float16="Float16", float32="Float32", float64="Float64",
    bool="Bool", bfloat16="BFloat16",
)  # fmt: skip
DTYPES = {dtype: code for code, dtype in _CODES.items()}
_PIECE = 512 << 20  # protobuf cannot parse a field of 2 GiB
_START = re.compile(rb"\x0a[\x80-\xff]{0,5}[\x00-\x7f]\x0a([\x00-\x7f]|[\x80-\xff][\x01-\x06])")
_COUNTERS = ("global_step", "learning_rate", "beta1_power", "beta2_power", "momentum", "step_num",
             "epoch_num", "scale_sense", "loss_scale")  # fmt: skip
_SLOTS = (
    "moment1",
    "moment2",
    "moments",
    "adam_m",
    "adam_v",
    "accum",
    "stat",
    "exp_avg",
    "exp_avg_sq",
    "mean_square",
    "mean_grad",
    "moment",
    "vhat",
    "lamb_m",
    "lamb_v",
)


def sniff(source: Source) -> bool:
    """Whether it starts as a checkpoint's first value does."""
    match = _START.match(source.head)
    if match is None:
        return False
    size = match[1][0] & 0x7F | sum(match[1][1:]) << 7
    return source.head[match.end() + size : match.end() + size + 1] in (b"\x12", b"\x1a")


def read(source: Source) -> Checkpoint:
    """Each tensor, joined from its pieces."""
    blob = source.file
    trailer = blob.read(blob.size - 17, 17) if blob.size > 17 else b""
    if trailer.startswith(b"crc_num"):
        expected = int.from_bytes(trailer[7:], "big")
        blob = Checked(blob.window(0, blob.size - 17), CRC32, expected, blob.label)
    pieces: dict[str, list[Message]] = {}
    last = None
    for _, value in fields(blob):
        message = Message(value)
        name = message.text(1)
        if name != last and name in pieces:
            raise damaged(blob.label, f"it holds '{name}' twice")
        pieces.setdefault(name, []).append(message.message(2))
        last = name
        limits.ENTRIES.check(blob.label, len(pieces))
    tree = {name: _value(parts, blob) for name, parts in pieces.items()}
    checkpoint = Checkpoint("mindspore", tree, "mindspore")
    for name, value in tree.items():
        slot, _, owner = name.partition(".")
        if slot in _SLOTS and owner in tree:
            checkpoint.training_state[name] = "optimizer state"
        elif name in _COUNTERS and isinstance(value, Tensor) and value.count == 1:
            checkpoint.training_state[name] = "a training counter or setting"
    return checkpoint


class _Parts(Joined):
    """Small values are parsed from a buffer, so the file's checksum is reached directly."""

    def __init__(self, parts: list[Blob], file: Blob) -> None:
        super().__init__(parts, file.label)
        self._file = file

    def check(self) -> None:
        self._file.check()


def _value(parts: list[Message], file: Blob) -> Any:
    code = parts[0].text(2)
    if code != "str" and code not in _CODES:
        return Unreadable(f"of MindSpore's type {code or 'MapParameter':.40}")
    blobs = [part.last(3) for part in parts]
    data = blobs[0] if len(blobs) == 1 and blobs[0].size >= 128 else _Parts(blobs, file)
    if code == "str":
        return data.read_all().decode("utf-32-le").rstrip("\0")
    shape = parts[0].integers(1)
    return Stored.filling(data, _CODES[code], () if shape == [0] and data.size else shape)


def write(tensors: dict[str, Tensor], output: Output) -> None:
    """A large tensor is cut into pieces, as MindSpore cuts it."""
    file = output.file()
    for name, tensor in tensors.items():
        if not tensor.count:
            raise OutputError(f"MindSpore cannot hold the empty tensor '{name}'.", "Use --drop.")
        description = b"".join(field(1, size) for size in tensor.shape)
        description += field(2, DTYPES[tensor.dtype].encode())
        step, pieces = _PIECE // tensor.dtype.size, [tensor]
        if tensor.count > step:
            pieces = _cut(tensor, step)
        for piece in pieces:
            size = piece.nbytes
            head = field(2, description + field(3, b"", size), size)
            file.write(field(1, field(1, name.encode("utf-8", "replace")) + head, size))
            file.tensor(piece)


def _cut(tensor: Tensor, most: int) -> list[Tensor]:
    """Consecutive pieces: whole rows where they fit, since those transpose fastest."""
    if tensor.count // tensor.shape[0] > most:
        tensor = views.reshape(tensor, (tensor.count,))
    rows, step = tensor.shape[0], most // (tensor.count // tensor.shape[0])
    return [views.narrow(tensor, 0, at, min(step, rows - at)) for at in range(0, rows, step)]


def name_warnings(path: str, is_folder: bool) -> list[str]:
    """The loader goes by the suffix."""
    return (
        [] if path.endswith(".ckpt") else ["MindSpore loads only files whose names end in .ckpt."]
    )
