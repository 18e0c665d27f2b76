"""Orbax: a folder in which `_METADATA` lists a tree's leaves, and each array is a Zarr store.

Saves of 2023 and 2024 also have a msgpack file `checkpoint`, which holds the tree with some or all
of its arrays. The earliest have no `_METADATA`.
"""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from ...common import limits
from ...common.errors import OutputError, SourceError
from ...common.json_data import json_record
from ...common.records import Json
from ...storage.output import Output
from ...tensors import dtypes, tree
from ...tensors.tensor import Tensor
from ..checkpoint import Checkpoint
from ..source import Source
from . import msgpack, variables
from .variables import Keys

DTYPES = tuple(
    known_dtype
    for known_dtype in dtypes.DTYPES.values()
    if not known_dtype.name.startswith("float8")
)
_TREE, _RECORD, _DONE = "_METADATA", "_CHECKPOINT_METADATA", "commit_success.txt"
_AGGREGATE = "checkpoint"
_ARRAY_TYPES = ("jax.Array", "np.ndarray")
_HANDLER = "orbax.checkpoint._src.handlers.standard_checkpoint_handler.StandardCheckpointHandler"
_DICT_KEY = 2  # as opposed to a place in a list


@dataclass(frozen=True)
class _Key:
    key: str | int


@dataclass(frozen=True)
class _Value:
    value_type: str = ""
    skip_deserialize: bool = False  # it has no store of its own


@dataclass(frozen=True)
class _Leaf:
    key_metadata: list[_Key]
    value_metadata: _Value


@dataclass(frozen=True)
class _OrbaxIndex:
    """What `_METADATA` holds."""

    tree_metadata: dict[str, _Leaf]
    use_zarr3: bool = False
    use_ocdbt: bool | None = None
    store_array_data_equal_to_fill_value: bool = False


def sniff(source: Source) -> bool:
    """Whether it is a folder with Orbax's index, or with its msgpack file."""
    if source.members.file(_TREE):
        return True
    file = source.members.file(_AGGREGATE)
    return bool(file and msgpack.starts_as_a_tree(file.read(0, min(file.size, 8))))


def _leaves(source: Source) -> dict[Keys, Tensor]:
    """Return every array by its path, wherever it is stored."""
    listing, aggregate = source.members.file(_TREE), source.members.file(_AGGREGATE)
    index = (
        json_record(_OrbaxIndex, listing.read_all(), listing.label) if listing else _OrbaxIndex({})
    )
    limits.ENTRIES.check(source.label, len(index.tree_metadata))
    keeps_zeros = index.store_array_data_equal_to_fill_value
    from . import stores

    arrays = cache(lambda: stores.Stores(source, index.use_zarr3, index.use_ocdbt, keeps_zeros))
    # Where there is an index, it says which of the names left there stand for arrays.
    find: Any = (lambda name: None) if listing else lambda name: arrays().tensor(name)
    held = dict(tree.leaves(msgpack.tree_of(aggregate, find))) if aggregate else {}
    leaves = {} if listing else {p: leaf for p, leaf in held.items() if isinstance(leaf, Tensor)}
    for entry in index.tree_metadata.values():
        path, about = tuple(str(key.key) for key in entry.key_metadata), entry.value_metadata
        limits.NESTING.check(source.label, len(path))
        if isinstance(held.get(path), Tensor):
            leaves[path] = held[path]
        elif not about.skip_deserialize and about.value_type != "string":
            leaves[path] = arrays().tensor(".".join(path))
        elif about.value_type in _ARRAY_TYPES and path not in held:
            raise SourceError(
                f"{source.label}: '{'.'.join(path)}' is missing from its file `{_AGGREGATE}`.",
                "The checkpoint is incomplete. Get a fresh copy of all its files.",
            )
    return leaves


def read(source: Source) -> Checkpoint:
    """A saved NNX state has each array below one more key, `value`, which is left off."""
    if ".orbax-checkpoint-tmp" in source.label:
        raise SourceError(
            f"{source.label}: Orbax has not finished saving it.", "Name another save."
        )
    leaves = _leaves(source)
    is_nnx = any(
        path[-2:] == (leaf, "value") for path in leaves for leaf in ("kernel", "embedding")
    )
    if is_nnx := is_nnx or all(path[-1] == "value" for path in leaves):
        leaves = {
            path[: -1 if path[-1] == "value" else None]: leaf for path, leaf in leaves.items()
        }
    try:
        root = variables.nested(leaves)
    except OutputError:
        raise ValueError("its tree has an array where a branch is") from None
    return variables.checkpoint_of("nnx" if is_nnx else "orbax", root, source.label)


def write(tensors: Mapping[str, Tensor], output: Output) -> None:
    """Each array is one chunk with no compression, which the engine can stream."""
    _write(variables.placed(tensors, output), output)


def write_nnx(tensors: Mapping[str, Tensor], output: Output) -> None:
    """As a saved `nnx.state(model)`."""
    _write(
        {(*path, "value"): leaf for path, leaf in variables.placed(tensors, output).items()}, output
    )


def _write(tensors: Mapping[Keys, Tensor], output: Output) -> None:
    variables.nested(tensors)  # for its check
    listed = {}
    for keys, tensor in tensors.items():
        path = tuple(map(str, keys))
        name = ".".join(path)
        if (
            not tensor.count
            or not all(path)
            or "/" in name
            or "\0" in name
            or name in (_TREE, _RECORD, _DONE)
        ):
            raise OutputError(
                f"Orbax cannot hold '{name}': it is empty, or its name does not suit a file.",
                "Use --rename or --drop, or write Flax's msgpack.",
            )
        output.file(f"{output.name}/{name}/.zarray").write(json.dumps(_described(tensor)).encode())
        output.file(f"{output.name}/{name}/{'.'.join('0' * len(tensor.shape)) or 0}").tensor(tensor)
        listed[str(path)] = {
            "key_metadata": [{"key": key, "key_type": _DICT_KEY} for key in path],
            "value_metadata": {"value_type": "np.ndarray", "skip_deserialize": False},
        }
    now = time.time_ns()
    times = {"init_timestamp_nsecs": now, "commit_timestamp_nsecs": now}
    storage = {"use_ocdbt": False, "use_zarr3": False, "store_array_data_equal_to_fill_value": True}
    for name, content in {
        _RECORD: json.dumps({"item_handlers": _HANDLER, **times}),
        _DONE: "",
        _TREE: json.dumps({"tree_metadata": listed, **storage}),
    }.items():
        output.file(f"{output.name}/{name}").write(content.encode())


def _described(tensor: Tensor) -> Json:
    dtype = tensor.dtype
    return {
        "zarr_format": 2,
        "shape": tensor.shape,
        "chunks": tensor.shape,
        "dtype": ("<" if dtype.size > 1 else "|") + dtype.code if dtype.code else dtype.name,
        "order": "C",
        **dict.fromkeys(("compressor", "filters", "fill_value")),
    }


def owns(folder: str, name: str) -> bool:
    """Whether an entry belongs to the save that lies in a folder."""
    if not os.path.isfile(os.path.join(folder, _TREE)):
        return False
    is_of_orbax = name in ("_sharding", "_strings.json", "array_metadatas", "manifest.ocdbt", "d")
    is_array = any(
        os.path.isfile(os.path.join(folder, name, metadata_file))
        for metadata_file in (".zarray", "zarr.json")
    )
    return is_of_orbax or is_array or name.startswith("ocdbt.process_")
