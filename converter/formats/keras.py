"""Keras: HDF5 by layer name (`.h5`), by position (`.weights.h5`), and inside a `.keras` zip.

h5py reads and lays out the structure; the bytes of contiguous datasets are streamed directly.
"""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterator
from typing import Any

from ..common import limits
from ..common.errors import OutputError, SourceError, cut_off, damaged
from ..common.lazy import Array, h5py, np
from ..common.records import Json
from ..storage.folders import Folder
from ..storage.output import Output
from ..tensors import boxes, dtypes
from ..tensors.blobs import Blob
from ..tensors.boxes import Box
from ..tensors.files import File
from ..tensors.tensor import Stored, Tensor, checked_shape
from .checkpoint import Checkpoint
from .containers.sparse import SparseImage
from .shards import KERAS_SHARD
from .source import Source

DTYPES = (*(d for d in dtypes.BY_CODE.values() if "complex" not in d.name), dtypes.BFLOAT16)
_MAGIC = b"\x89HDF\r\n\x1a\n"
_TOP_LEVEL = "top_level_model_weights"
_WHOLE_NAMES = "whole_names"  # ours: marks a layer whose names do say it twice
_POSITIONAL = re.compile(r"(.*/)?vars/\d+")
_TRAINING_STATE = re.compile(r"(optimizer\w*|_?metrics)(/|$)")
_MIXED_SAVES = "The index and the shards come from different saves. Get all of them again."


class Skeleton:
    """A file's groups and attributes, and the dataset that holds each tensor."""

    def __init__(self) -> None:
        self.groups: dict[str, Json] = {}
        self.paths: dict[str, str] = {}


def sniff(source: Source) -> bool:
    """Whether it is an HDF5 file, or a `.keras` archive."""
    members = source.members
    return source.head.startswith(_MAGIC) or bool(
        members.file("model.weights.h5") and members.file("metadata.json")
    )


def read(source: Source) -> Checkpoint:
    """The datasets, with the file's groups and attributes as the structure."""
    skeleton = Skeleton()
    tensors = _datasets(source.members.file("model.weights.h5") or source.file, skeleton)
    return _checkpoint(skeleton, tensors)


def read_sharded(index: Source, folder: Folder) -> Checkpoint:
    """Keras 3's `model.weights.json` lists, for each group of variables, the files that hold it."""
    places = json.loads(index.file.read_all())["weight_map"]
    limits.ENTRIES.check(index.label, len(places))
    files = {file for own in places.values() for file in ([own] if isinstance(own, str) else own)}
    # Early versions list only the last file of a group that spans several.
    if last := KERAS_SHARD.fullmatch(max(files)):
        files |= {f"{last[1]}_{n:05}.weights.h5" for n in range(int(last[2]))}
    skeleton, tensors, paths = Skeleton(), dict[str, Tensor](), []
    for file in sorted(files):
        blob = folder.need(file, index.label)
        own = _datasets(blob, skeleton)
        if twice := own.keys() & tensors.keys():
            raise SourceError(f"{index.label}: two shards hold '{min(twice)}'.", _MIXED_SAVES)
        tensors.update(own)
        if isinstance(blob, File):
            paths.append(blob.path)
    if missing := [group for group in places if group.strip("/") not in skeleton.groups]:
        raise SourceError(f"{index.label}: no shard holds '{missing[0]}'.", _MIXED_SAVES)
    checkpoint = _checkpoint(skeleton, dict(sorted(tensors.items(), key=lambda t: t[0].split("/"))))
    checkpoint.paths = paths
    return checkpoint


def _datasets(blob: Blob, skeleton: Skeleton) -> dict[str, Tensor]:
    """A file's tensors by their paths. Its groups are added to `skeleton`."""

    tensors = {}
    try:
        file = h5py.File(blob.stream(), "r")
        skeleton.groups.setdefault("", {}).update(file.attrs)
        for path, item in _walk(file, "", set(), blob.label):
            if not hasattr(item, "shape"):
                skeleton.groups.setdefault(path, {}).update(item.attrs)
            elif tensor := _tensor(item, blob):
                tensors[path] = tensor
    except (OSError, RuntimeError) as error:
        if "truncated" in str(error):
            raise cut_off(blob.label, "the HDF5 file ends early") from None
        raise damaged(blob.label, f"HDF5 cannot read it ({error})") from None
    return tensors


def _walk(group: Any, path: str, seen: set[Any], label: str) -> Iterator[tuple[str, Any]]:
    """Hard links only: the other kinds may lead to other files."""

    limits.NESTING.check(label, path.count("/"))
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise SourceError(
                f"{label}: '{path}{name}' is a link, which may lead outside the file."
            )
        item = group[name]
        yield path + name, item
        if isinstance(item, h5py.Group) and item.id not in seen:
            seen.add(item.id)
            limits.ENTRIES.check(label, len(seen))
            yield from _walk(item, f"{path}{name}/", seen, label)


def _listed(attributes: Json, key: str) -> list[str]:
    """A list of names, which Keras cuts into numbered attributes when it is long."""
    keys = [key] if key in attributes else [f"{key}{i}" for i in range(len(attributes))]
    values = [value for k in keys for value in np.atleast_1d(attributes.get(k, []))]
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _checkpoint(skeleton: Skeleton, tensors: dict[str, Tensor]) -> Checkpoint:
    """Names each dataset as its kind of file does: by the layers' lists, or by its path."""
    checkpoint = Checkpoint("keras", {}, "keras")
    checkpoint.structure = skeleton
    root = "model_weights" if "model_weights" in skeleton.groups else ""
    for layer in [*_listed(skeleton.groups[root], "layer_names"), _TOP_LEVEL]:
        group = f"{root}/{layer}".lstrip("/")
        for weight in _listed(skeleton.groups.get(group, {}), "weight_names"):
            name = _tensor_name(layer, weight, _WHOLE_NAMES in skeleton.groups[group])
            skeleton.paths[name] = f"{group}/{weight}"
            checkpoint.tree[name] = tensors.pop(f"{group}/{weight}")
    for path, tensor in tensors.items():
        if "/" in path and _TRAINING_STATE.match(path):
            checkpoint.notes = ["The optimizer's and the metrics' state is left out."]
        else:
            checkpoint.tree[path], skeleton.paths[path] = tensor, path
    if any(_POSITIONAL.fullmatch(name) for name in checkpoint.tree):
        checkpoint.convention = "keras3"
        checkpoint.readable_names = {path: _labelled(path, skeleton) for path in checkpoint.tree}
        checkpoint.own_names = {t: _fully_labelled(p, skeleton) for p, t in checkpoint.tree.items()}
    checkpoint.layer_names = [
        f"{path} {attributes.get('name', '')}" for path, attributes in skeleton.groups.items()
    ]
    return checkpoint


def _fully_labelled(path: str, skeleton: Skeleton) -> str:
    """With the own name of each layer that the path merely counts, at any depth."""
    levels, labels = path.split("/"), []
    for depth, level in enumerate(levels):
        name = skeleton.groups.get("/".join([*levels[: depth + 1], "vars"]), {}).get("name")
        is_counted = depth and levels[depth - 1] in ("layers", "_layers")
        if not (level == "layers" and not name):
            labels.append(str(name) if name and is_counted else level)
    return "/".join(labels)


def _tensor_name(layer: str, weight: str, keep_whole: bool) -> str:
    """`LAYER/WEIGHT`, without saying the layer twice where the weight's name starts with it."""
    name = weight.removesuffix(":0")
    repeats = layer in (name, name.rpartition("/")[0])
    return name if repeats and not keep_whole else f"{layer}/{name}"


def _labelled(path: str, skeleton: Skeleton) -> str:
    """`layers/dense_1/vars/0` as `fc/vars/0`: recent files note each layer's own name."""
    match = re.fullmatch(r"(layers/[^/]+)(/.*)", path)
    if match is None:
        return path
    label = skeleton.groups.get(f"{match[1]}/vars", {}).get("name") or match[1][len("layers/") :]
    return f"{label}{match[2]}"


def _tensor(dataset: Any, blob: Blob) -> Tensor | None:
    if dataset.external or dataset.is_virtual:
        raise SourceError(f"{blob.label}: '{dataset.name}' keeps its data outside the file.")
    is_bfloat16 = dataset.dtype.str == "|V2"
    dtype = dtypes.BFLOAT16 if is_bfloat16 else dtypes.DTYPES.get(dataset.dtype.name)
    if dtype is None or dataset.shape is None:
        return None
    offset = dataset.id.get_offset()
    if offset is None:
        return _Chunked(dataset, dtype, blob)
    return Stored(blob, dtype, dataset.shape, offset, big_endian=dataset.dtype.byteorder == ">")


class _Chunked(Tensor):
    """A compressed, chunked or compact dataset, which only HDF5 can decode."""

    _lock = threading.Lock()

    def __init__(self, dataset: Any, dtype: dtypes.DType, blob: Blob) -> None:
        self._dataset, self._blob = dataset, blob
        self.dtype, self.shape = dtype, checked_shape(dataset.shape, blob.label)
        limits.check_expansion(blob.label, dataset.id.get_storage_size(), self.nbytes)

    def read(self, box: Box, out: Array) -> None:
        try:
            with self._lock:
                values = self._dataset[boxes.within(box, boxes.whole(self.shape))]
        except OSError as error:
            raise damaged(self._blob.label, f"HDF5 cannot read it ({error})") from None
        out[...] = values if self.dtype.code else values.view(out.dtype)


def _unstorable(name: str, is_by_path: bool) -> str:
    """Why a tensor would come back under another name, or not at all."""
    if re.search("[\0\ud800-\udfff]", name):
        return "it holds a character that is no text"
    if {"", "."} & set(name.split("/")):
        return "a level of its path is empty or a dot"
    if is_by_path and "/" in name and _TRAINING_STATE.match(name):
        return "Keras keeps that place for the state of training"
    if not is_by_path and name.partition("/")[0] == "model_weights":
        return "Keras keeps that place for a whole model's weights"
    return ""


def _skeleton_for(names: list[str], positional: bool, labels: dict[str, str]) -> Skeleton:
    """The groups and attributes that Keras needs, where no template gives them."""
    skeleton = Skeleton()
    is_by_path = positional or all(_POSITIONAL.fullmatch(name) for name in names)
    for name in names:
        if problem := _unstorable(name, is_by_path):
            raise OutputError(f"HDF5 cannot hold the name {name!r}: {problem}.", "Use --rename.")
    if is_by_path:
        skeleton.paths = {name: name for name in names}
        skeleton.groups = {"vars": {}}
        skeleton.groups.update({f"{path}/vars": {"name": name} for path, name in labels.items()})
        return skeleton
    layers: dict[str, dict[str, str]] = {}
    for name in names:
        layer, _, rest = name.partition("/")
        layers.setdefault(layer, {})[name] = rest
    for layer, rests in layers.items():
        whole = any(rest.rpartition("/")[0] == layer for rest in rests.values())
        weights = {
            name: f"{rest if whole or '/' in rest else name}:0" for name, rest in rests.items()
        }
        if any(_tensor_name(layer, weight, whole) != name for name, weight in weights.items()):
            raise OutputError(f"A .h5 file cannot hold the names under '{layer}'.", "Use --rename.")
        skeleton.paths.update({name: f"{layer}/{weight}" for name, weight in weights.items()})
        skeleton.groups[layer] = _name_list("weight_names", [w.encode() for w in weights.values()])
        if whole:
            skeleton.groups[layer][_WHOLE_NAMES] = True
    skeleton.groups[""] = {
        **_name_list("layer_names", [layer.encode() for layer in layers if layer != _TOP_LEVEL]),
        "backend": "tensorflow",
        "keras_version": "2.15.0",
    }
    return skeleton


def _name_list(key: str, names: list[bytes]) -> Json:
    step = max(1, 60_000 // max(map(len, names), default=1))  # an attribute holds 64 kB
    if len(names) <= step:
        return {key: np.array(names, "S")}
    return {
        f"{key}{at // step}": np.array(names[at : at + step]) for at in range(0, len(names), step)
    }


def write(tensors: dict[str, Tensor], output: Output) -> None:
    """h5py lays out the file, and the tensors are streamed into the gaps that it leaves."""

    skeleton = output.structure
    positional = output.name.endswith(".weights.h5")
    if not isinstance(skeleton, Skeleton) or skeleton.paths.keys() != tensors.keys():
        skeleton = _skeleton_for(list(tensors), positional, output.layer_names)
    file, image = output.file(), SparseImage()
    with h5py.File(image, "w", alignment_threshold=1 << 20, alignment_interval=64) as h5:
        written = {path.partition("/")[0] for path in skeleton.paths.values()}
        for path, attributes in skeleton.groups.items():
            if not _TRAINING_STATE.match(path) or path.partition("/")[0] in written:
                try:
                    h5.require_group(path or "/").attrs.update(attributes)
                except (ValueError, TypeError, OSError):
                    raise damaged("the source", f"the group '/{path}' cannot be copied") from None
        for name, tensor in tensors.items():
            settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            settings.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            code = "?" if tensor.dtype.name == "bool" else tensor.dtype.code or "V2"
            try:
                dataset = h5.create_dataset(
                    skeleton.paths[name], tensor.shape, code, dcpl=settings, track_times=False
                )
            except (ValueError, TypeError) as error:
                raise OutputError(
                    f"HDF5 cannot hold the name '{name}': {error}.", "Use --rename."
                ) from None
            if tensor.dtype == dtypes.BFLOAT16:
                dataset.attrs["dtype"] = "bfloat16"
            if not tensor.shape:  # h5py gives a scalar its place only when it is written
                dataset[()] = np.zeros((), code)
            if tensor.count:
                file.position = dataset.id.get_offset()
                file.tensor(tensor)
    image.copy_to(file)
