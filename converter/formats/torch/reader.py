"""Finds the pickle and the storages in each of torch's containers."""

import re
import struct
from functools import partial
from typing import Any

from ...common import limits
from ...common.errors import damaged
from ...storage.archives.compression import compression_of, inflate
from ...storage.folders import Folder
from ...storage.spool import Spool
from ...tensors.blobs import Blob, Bytes
from ...tensors.tensor import Stored, Tensor
from ...tensors.tree import Placeholder
from ..checkpoint import Checkpoint
from ..pickles.interpreter import PickleInterpreter, attributes
from ..pickles.parser import Call, Pickle, root_of
from ..source import Source
from . import objects
from .distributed import read_distributed

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C


class Embedded(dict[Any, bool]):
    """The keys of a plain pickle whose values are whole torch files, and if each is gzipped."""


def _record_folder(source: Source) -> Folder | None:
    members = source.members
    if members.file("data.pkl"):
        return members
    if source.blob and len(names := members.names()) == 1:
        inner = members.child(names[0])
        if isinstance(inner, Folder) and inner.file("data.pkl"):
            return inner
    return None


def _is_tar(source: Source) -> bool:
    return all(source.members.file(name) for name in ("pickle", "tensors", "storages"))


def _embedded(source: Source, value: Any) -> Source | None:
    if isinstance(value, bytes):
        value = Bytes(value, source.label)
    if not isinstance(value, Blob):
        return None
    inner = Source(value, "", None, source.spool)
    if compression_of(inner.head) == "gzip":
        inner = Source(
            source.spool.keep(inflate(value, "gzip"), value.label), "", None, source.spool
        )
    is_legacy = _LEGACY_MAGIC.to_bytes(10, "little") in inner.head[:32]
    return inner if is_legacy or (inner.head[:2] == b"PK" and _record_folder(inner)) else None


def sniff(source: Source) -> bool:
    """Whether it is one of torch's containers, or a pickle that names torch."""
    if source.is_pickle:
        names = source.pickle.globals
        if any(name.startswith(("torch.", "__torch__")) for name in names):
            return source.name != ".metadata"
        is_foreign = any(name.startswith(("oneflow", "builtins.tuple")) for name in names)
        root = source.pickle.root
        is_foreign |= isinstance(root, dict) and "StructuredToParameterName@@" in root
        return not is_foreign and (_may_embed(source) or not any("numpy" in n for n in names))
    return bool(_record_folder(source) or source.members.file(".metadata") or _is_tar(source))


def _may_embed(source: Source) -> bool:
    root = source.pickle.root
    return isinstance(root, dict) and any(
        isinstance(value, Blob) or getattr(value, "name", "") == "_codecs.encode"
        for value in root.values()
    )


def read(source: Source) -> Checkpoint:
    """A torch file that lies as bytes inside a plain pickle is opened too."""
    if source.members.file(".metadata") and not _record_folder(source):
        return Checkpoint("torch", read_distributed(source, read_tree), "torch")
    checkpoint = Checkpoint("torch", read_tree(source), "torch")
    if source.is_pickle and source.pickle.root != _LEGACY_MAGIC:
        checkpoint.structure = embedded = Embedded()
        if isinstance(checkpoint.tree, dict):
            for key, value in checkpoint.tree.items():
                if inner := _embedded(source, value):
                    embedded[key] = inner.head[:2] != _head(value)
                    checkpoint.tree[key] = read_tree(inner)
    return checkpoint


def _head(value: bytes | Blob) -> bytes:
    return value[:2] if isinstance(value, bytes) else value.read(0, 2)


def read_tree(source: Source) -> Any:
    """The tree, from whichever container it is."""
    if folder := _record_folder(source):
        return _read_records(folder, source.spool)
    if _is_tar(source):
        return _read_tar(source.members, source.spool)
    if source.pickle.root == _LEGACY_MAGIC:
        return _read_legacy(source.file, source.spool)
    return _interpreter(source.label, source.spool).tree(source.pickle.root)


def _interpreter(label: str, spool: Spool) -> PickleInterpreter:
    reader = PickleInterpreter(label, spool, objects.MEANINGS)
    reader.meanings["torch.storage._load_from_bytes"] = _pickled_storage
    reader.unknown = objects.module_or_unknown
    return reader


def _pickled_storage(reader: PickleInterpreter, call: Call) -> Any:
    """pickle.dump stores each storage as a small legacy file."""
    data = reader.value(call.arguments[0])
    return _read_legacy(
        Bytes(data, reader.label) if isinstance(data, bytes) else data, reader.spool
    )


def _read_records(folder: Folder, spool: Spool) -> Any:
    """A zip, or an unpacked one, whose pickle names each storage's record."""
    order = folder.file("byteorder")
    big_endian = order is not None and order.read_all() == b"big"

    def load(name: str, storages: str) -> Any:
        blob = folder.need(name, folder.label)
        blobs: dict[str, Blob] = {}
        home = folder.get(storages)

        def storage(key: Any) -> Stored:
            _, storage_class, record, _device, count = key
            if record not in blobs:
                blobs[record] = _numbered(home, record) or folder.need(
                    f"{storages}/{record}", folder.label
                )
            return objects.storage(blobs[record], storage_class, count, big_endian)

        limits.HEADER.check(blob.label, blob.size)
        blob.check()
        reader = _interpreter(blob.label, spool)
        reader.persistent = storage
        if folder.file("constants.pkl"):
            reader.unknown = partial(_script_module, folder)
        return reader.tree(root_of(blob))

    tree = load("data.pkl", "data")
    if isinstance(tree, objects.ModuleState) and folder.file("constants.pkl") and not tree:
        return {"constants": load("constants.pkl", "constants")}  # a frozen module
    return tree


def _numbered(storages: Blob | Folder | None, record: Any) -> Blob | None:
    """torch names a record by a number, which needs none of the checks that a path does."""
    is_number = type(record) is str and record.isdecimal()
    found = storages.child(record) if is_number and isinstance(storages, Folder) else None
    return found if isinstance(found, Blob) else None


def _script_module(folder: Folder, reader: PickleInterpreter, call: Call) -> Any:
    """A TorchScript class's code lists which of its attributes are parameters and buffers."""
    if not call.name.startswith("__torch__"):
        return Placeholder(call.name)
    *package, class_name = call.name.split(".")
    code = folder.file("/".join(["code", *package]) + ".py")
    text = code.read_all().decode("utf-8", "replace") if code else ""
    declared = text.partition(f"class {class_name}(")[2].split("\n")[1:3]
    names = re.findall(r'"([^"]*)"', " ".join(line for line in declared if "__ = [" in line))
    declares_buffers = any("__buffers__" in line for line in declared)
    state = objects.ModuleState(call.name)
    for name, value in reader.entries(attributes(call).items()):
        if isinstance(value, Tensor) and (name in names or not declares_buffers):
            state[name] = value
        objects.add_submodule(state, name, value, reader.label)
    return state


def _read_legacy(blob: Blob, spool: Spool) -> Any:
    """Five pickles (magic, version, system, object, storage keys), then the storages."""
    pickles = [Pickle(blob)]
    for _ in range(4):
        pickles.append(Pickle(blob, pickles[-1].end))
    classes = {key[2]: key[1] for key in pickles[3].persistent if key[0] == "storage"}
    position, storages = pickles[4].end, {}
    for key in pickles[4].root:
        storages[key], position = _next_storage(blob, position, classes[key])

    def storage(key: Any) -> Any:
        if key[0] != "storage":
            return Placeholder("a class")
        whole = storages[key[2]]
        return objects.view(whole, key[5][1], (key[5][2],), None) if key[5] else whole

    reader = _interpreter(blob.label, spool)
    reader.persistent = storage
    return reader.tree(pickles[3].root)


def _next_storage(blob: Blob, position: int, storage_class: Any) -> tuple[Stored, int]:
    count = int.from_bytes(blob.read(position, 8), "little")
    data = blob.window(position + 8, count * objects.storage_dtype(storage_class).size)
    return objects.storage(data, storage_class, count), position + 8 + data.size


def _read_tar(folder: Folder, spool: Spool) -> Any:
    """The container of torch 0.1, in which the first torchvision weights were published."""
    known: dict[int, Stored] = {}
    blob = folder.need("storages", folder.label)
    count = Pickle(blob)
    position = count.end
    for _ in range(count.root):
        entry = Pickle(blob, position)
        known[entry.root[0]], position = _next_storage(blob, entry.end, entry.root[2])
    for key, whole, offset, size in Pickle(blob, position).root:
        known[key] = objects.view(known[whole], offset, (size,), None)
    blob = folder.need("tensors", folder.label)
    count = Pickle(blob)
    position = count.end
    for _ in range(count.root):
        entry = Pickle(blob, position)
        rank = struct.unpack("<i4x", blob.read(entry.end, 8))[0]
        if not 0 <= rank <= limits.MAX_RANK:
            raise damaged(blob.label, "a tensor has an impossible shape")
        *sizes, offset = struct.unpack(f"<{2 * rank + 1}q", blob.read(entry.end + 8, 16 * rank + 8))
        known[entry.root[0]] = objects.view(
            known[entry.root[1]], offset, sizes[:rank], sizes[rank:]
        )
        position = entry.end + 16 * rank + 16
    reader = _interpreter(folder.label, spool)
    reader.persistent = lambda key: (
        Placeholder("a class") if type(key) is tuple else known[int(key)]
    )
    return reader.tree(Pickle(folder.need("pickle", folder.label)).root)
