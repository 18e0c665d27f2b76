"""TensorFlow's tensor bundles: PREFIX.index and PREFIX.data-*, also inside a SavedModel."""

import os
import re
import struct
from functools import partial
from typing import NamedTuple

from ...common.errors import OutputError, SourceError
from ...common.remarks import Code, Remark
from ...storage.folders import Folder
from ...storage.output import Output
from ...tensors import views
from ...tensors.blobs import Blob, Bytes, Checked
from ...tensors.checksums import CRC32C
from ...tensors.files import File
from ...tensors.tensor import Stored, Tensor, Unreadable, checked_shape
from ..checkpoint import Checkpoint
from ..containers import table
from ..containers.protobuf import Message, field, read_varint
from ..keras import parts
from ..source import Source
from . import cells, graph, names
from .types import CODES, STRING, VARIANT

DTYPES = {dtype: code for code, dtype in CODES.items()}
_GRAPH = b"_CHECKPOINTABLE_OBJECT_GRAPH"
_SAVED_MODEL = "saved_model.pb"
_PART = re.compile(r"(.*)\.(?:index|meta|data-\d{5}-of-\d{5})", re.DOTALL)


class Strings(dict[bytes, tuple[Message, Blob]]):
    """Entries that are not numbers, the object graph among them. They can be copied only."""


class _Bundle(NamedTuple):
    """Where a checkpoint's index and data files lie."""

    folder: Folder
    prefix: str


def _find(source: Source) -> _Bundle | None:
    if source.blob is None or source.members.names():
        variables = source.members.get("variables")
        if isinstance(variables, Folder) and variables.file("variables.index"):
            return _Bundle(variables, "variables")
        return None
    if source.parent is None:
        return None
    if match := _PART.fullmatch(source.name):
        return _Bundle(source.parent, match[1])
    if latest := re.match(rb'model_checkpoint_path: "(?:[^"]*[/\\])?([^"/\\]+)"', source.head):
        return _Bundle(source.parent, latest[1].decode())  # the folder may have moved since
    if source.name in (_SAVED_MODEL, "saved_model.pbtxt"):
        return _find(Source(source.parent, "", None, source.spool))
    return None


def sniff(source: Source) -> bool:
    """Whether it is an index, leads to one, or is a frozen graph."""
    is_index = _find(source) is not None or bool(source.blob and table.is_table(source.blob))
    return is_index or graph.starts_as_a_graph(source.head) or _saved_model(source) is not None


def _saved_model(source: Source) -> Blob | None:
    """Return a SavedModel's graph, which holds the weights if the model has no variables."""
    return source.blob if source.name == _SAVED_MODEL else source.members.file(_SAVED_MODEL)


def _read_frozen(source: Source) -> Checkpoint:
    if (file := _saved_model(source)) is None:
        return graph.read_frozen(Message(source.file), source.label)
    saved = Message(file).message(2).message(2)
    if any(node.text(2) in ("VarHandleOp", "VariableV2") for node in saved.messages(1)):
        raise SourceError(
            f"{source.label}: its part 'variables/variables.index' is missing.",
            "The SavedModel is incomplete. Keep its folder `variables` beside it.",
        )
    return graph.read_frozen(saved, source.label)


def read(source: Source) -> Checkpoint:
    """Every variable. One that was saved in slices is put together."""
    bundle = _find(source)
    if bundle is None and not (source.blob and table.is_table(source.blob)):
        return _read_frozen(source)
    if bundle is None:
        raise SourceError(
            f"{source.label}: it is a TensorFlow index without its name PREFIX.index, "
            "or a checkpoint from before TensorFlow 0.12.",
            "Restore its name beside its data files, or save it again with a later TensorFlow.",
        )
    index = bundle.folder.need(f"{bundle.prefix}.index", source.label)
    entries = table.read_table(index)
    header = Message(Bytes(entries.pop(b""), index.label))
    shards: dict[int, Blob] = {}

    def data(entry: Message, name: str) -> Blob:
        number = entry.integer(3)
        if number not in shards:
            file = f"{bundle.prefix}.data-{number:05}-of-{header.integer(1):05}"
            shards[number] = bundle.folder.need(file, index.label)
        return shards[number].window(
            entry.integer(4), entry.integer(5), f"{shards[number].label} ({name})"
        )

    def tensor(entry: Message, name: str) -> Tensor:
        if (dtype := CODES.get(entry.integer(1))) is None:
            return Unreadable(f"of TensorFlow's type {entry.integer(1)}")
        shape = checked_shape([dim.integer(1) for dim in entry.message(2).messages(2)], index.label)
        pieces = []
        for piece in entry.messages(7):
            extents = [(extent.integer(1), extent.integer(2, -1)) for extent in piece.messages(1)]
            part = Message(Bytes(entries[_slice_key(name, extents)], index.label))
            pieces.append((tuple(start for start, _ in extents), tensor(part, name)))
        if pieces:
            return views.tile(shape, pieces)
        blob = data(entry, name)
        checked = Checked(blob, CRC32C, table.unmask(entry.integer(6)), blob.label)
        return Stored.filling(checked, dtype, shape, big_endian=header.integer(2) == 1)

    checkpoint = Checkpoint("tensorflow", {}, "tensorflow")
    checkpoint.paths = [index.path.removesuffix(".index")] if isinstance(index, File) else []
    checkpoint.structure = strings = Strings()
    sums: dict[str, int] = {}
    for key, value in entries.items():
        if key.startswith(b"\0"):
            continue  # a slice, reached through its variable
        name, entry = key.decode("utf-8", "replace"), Message(Bytes(value, index.label))
        if entry.integer(1) in (STRING, VARIANT):
            strings[key] = (entry, data(entry, name))
        else:
            checkpoint.tree[name], sums[name] = tensor(entry, name), entry.integer(6)
            if name.endswith(names.VALUE_SUFFIX):
                checkpoint.readable_names[name] = name.removesuffix(names.VALUE_SUFFIX)
    if others := [key.decode("utf-8", "replace") for key in strings if key != _GRAPH]:
        text = f"Not numbers, so not listed: {', '.join(others[:5])}."
        checkpoint.remarks.append(Remark(Code.SOURCE, text, others))
    objects = _scalar_string(strings[_GRAPH][1]) if _GRAPH in strings else None
    checkpoint.training_state = names.training_state(checkpoint.tree, objects)
    checkpoint.own_names = {
        checkpoint.tree[key]: name
        for key, name in names.variable_names(objects).items()
        if key in checkpoint.tree
    }
    names.name_counted_variables(checkpoint, sums)
    names.add_averaged_model(checkpoint)
    parts.name_parts(checkpoint)
    if objects is None and cells.kernels_in(checkpoint.tree):
        meta = partial(bundle.folder.file, f"{bundle.prefix}.meta")
        checkpoint.restore = partial(cells.as_keras_cells, meta)
    return checkpoint


def _scalar_string(blob: Blob) -> Blob:
    size, at = read_varint(blob.read(0, min(10, blob.size)), 0)
    return Bytes(blob.window(at + 4, size).read_all(), blob.label)  # 4: the length's checksum


def _slice_key(name: str, extents: list[tuple[int, int]]) -> bytes:
    """TensorFlow's OrderedCode for (0, name, rank, then each start and length)."""
    key = b"\0" + name.encode() + b"\0\x01" + bytes([1, len(extents)] if extents else [0])
    for number in (number for extent in extents for number in extent):
        width = number.bit_length() // 7 + 1
        marked = 0x7F if number < 0 else number | ((1 << width) - 1) << (7 * width)
        key += marked.to_bytes(width, "big")
    return key


def _entry(code: int, shape: bytes, offset: int, size: int, masked_crc: int) -> bytes:
    checksum = b"\x35" + struct.pack("<I", masked_crc)
    return field(1, code) + field(2, shape) + field(4, offset) + field(5, size) + checksum


def write(tensors: dict[str, Tensor], output: Output) -> None:
    """An index, and one data file."""
    if "" in tensors:
        raise OutputError("TensorFlow cannot hold a tensor with an empty name.", "Use --rename.")
    data = output.file(f"{output.name}.data-00000-of-00001")
    slots = {name: data.tensor(tensor, CRC32C) for name, tensor in tensors.items()}
    entries = {b"": field(1, 1) + field(3, field(1, 1))}  # one shard, bundle version 1
    if isinstance(output.structure, Strings):
        for key, (entry, blob) in output.structure.items():
            shape = entry.last(2).read_all() if entry.last(2) else b""
            entries[key] = _entry(
                entry.integer(1), shape, data.position, blob.size, entry.integer(6)
            )
            data.blob(blob)
    output.flush()
    for name, slot in slots.items():
        tensor = slot.tensor
        shape = b"".join(field(2, field(1, size)) for size in tensor.shape)
        entries[name.encode("utf-8", "replace")] = _entry(
            DTYPES[tensor.dtype], shape, slot.offset, tensor.nbytes, table.mask(slot.checksum)
        )
    output.file(f"{output.name}.index").write(table.build_table(entries))
    folder, slash, prefix = output.name.rpartition("/")
    quoted = prefix.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    output.file(f"{folder}{slash}checkpoint").write(
        f'model_checkpoint_path: "{quoted}"\n'.encode("utf-8", "replace")
    )
    if not folder:  # beside a prefix, the file may be that of other checkpoints there
        output.optional.add("checkpoint")


def name_warnings(path: str, is_folder: bool) -> list[str]:
    """Beside a bare prefix, the file `checkpoint` is left alone, and may point elsewhere."""
    folder, prefix = os.path.split(path)
    pointer = os.path.join(folder, "checkpoint")
    if is_folder or not os.path.isfile(pointer):
        return []
    with open(pointer, "rb") as file:
        latest = file.readline(4096).rstrip()
    if re.search(rb'["/]%s"$' % re.escape(os.fsencode(prefix)), latest):
        return []
    return [
        "The file `checkpoint` beside the output stays, and names another checkpoint as the "
        "latest. Load this one by its prefix."
    ]
