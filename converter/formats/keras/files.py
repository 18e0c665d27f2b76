"""Keras: HDF5 by layer name (`.h5`), by position (`.weights.h5`), and inside a `.keras` zip."""

import re
from collections.abc import Collection
from typing import TypedDict, TypeVar

from ...common import limits
from ...common.errors import OutputError, SourceError
from ...common.json_data import json_record
from ...common.remarks import Code, Remark
from ...storage.folders import Folder
from ...storage.output import Output
from ...tensors import dtypes
from ...tensors.blobs import Blob
from ...tensors.files import File
from ...tensors.tensor import Tensor
from ..checkpoint import Checkpoint
from ..file_names import PRESET_HEAD
from ..hdf5 import reader, writer
from ..hdf5.parts import MAGIC, Attribute, Attributes, Hdf5Contents, datatype
from ..shards import KERAS_SHARD
from ..source import Source
from . import attributes as by_attributes
from . import parts, wrappers

DTYPES = (*(d for d in dtypes.BY_CODE.values() if "complex" not in d.name), dtypes.BFLOAT16)
_BACKBONE = "model.weights.h5"
TASK = "task/"  # before the names of a preset's head, which has a file of its own
_TOP_LEVEL = "top_level_model_weights"
_WHOLE_NAMES = "whole_names"  # ours: marks a layer whose names do say it twice
_TENSOR_NAME = "tensor "  # ours: with a dataset's key, the attribute that has its dotted name
_TRUE = Attribute(datatype(dtypes.DTYPES["bool"]), (), b"\1")
_POSITIONAL = re.compile(r"(.*/)?vars/\d+")
_TRAINING_STATE = re.compile(r"(optimizer\w*|_?metrics)(/|$)")
_MIXED_SAVES = "The index and the shards come from different saves. Get all of them again."
_Entry = TypeVar("_Entry")


class _KerasIndex(TypedDict):
    """What `model.weights.json` holds."""

    weight_map: dict[str, str | list[str]]


class Skeleton:
    """A file's groups and attributes, and the dataset that holds each tensor."""

    def __init__(self) -> None:
        self.groups: dict[str, Attributes] = {}
        self.paths: dict[str, str] = {}

    def name_of(self, group: str) -> str:
        """The name that a group notes for its layer, if it does."""
        name = self.groups.get(group, {}).get("name")
        return "".join(name.texts) if name else ""


def attribute_for(level: str) -> str:
    """How a written model must name the attribute for one level of a tensor's name."""
    return by_attributes.attribute_for(level)


def sniff(source: Source) -> bool:
    """Whether it is an HDF5 file, or a `.keras` archive."""
    members = source.members
    return _is_hdf5(source) or bool(members.file(_BACKBONE) and members.file("metadata.json"))


def _is_hdf5(source: Source) -> bool:
    """A block of the user's own may come first, whose size is a power of two from 512 on."""
    if source.head.startswith(MAGIC) or source.head[512:].startswith(MAGIC):
        return True
    size = source.file.size if source.blob and source.name.endswith((".h5", ".hdf5")) else 0
    starts = (1 << power for power in range(10, (size - len(MAGIC)).bit_length()) if size)
    return any(source.file.read(start, len(MAGIC)) == MAGIC for start in starts)


def read(source: Source) -> Checkpoint:
    """The datasets, with the file's groups and attributes as the structure."""
    skeleton = Skeleton()
    inner = source.members.file(_BACKBONE)
    tensors = _datasets(inner or source.file, skeleton)
    folder = source.members if inner else source.parent if source.name == _BACKBONE else None
    blobs = [inner or source.file]
    if folder and (head := folder.file(PRESET_HEAD)):
        blobs.append(head)
        of_the_head = _datasets(head, groups := Skeleton()).items()
        tensors |= {TASK + path: t for path, t in of_the_head if not _TRAINING_STATE.match(path)}
        skeleton.groups |= {TASK + path: entry for path, entry in groups.groups.items() if path}
    checkpoint = _checkpoint(skeleton, tensors)
    checkpoint.paths = [blob.path for blob in blobs if isinstance(blob, File)]
    return checkpoint


def read_sharded(index: Source, folder: Folder) -> Checkpoint:
    """Keras 3's `model.weights.json` lists, for each group of variables, the files that hold it."""
    places = json_record(_KerasIndex, index.file.read_all(), index.label)["weight_map"]
    limits.ENTRIES.check(index.label, len(places))
    files = {
        file for files in places.values() for file in ([files] if isinstance(files, str) else files)
    }
    # Early versions list only the last file of a group that spans several.
    if last := KERAS_SHARD.fullmatch(max(files)):
        files |= {f"{last[1]}_{n:05}.weights.h5" for n in range(int(last[2]))}
    skeleton, tensors, paths = Skeleton(), dict[str, Tensor](), []
    for file in sorted(files):
        blob = folder.need(file, index.label)
        shard = _datasets(blob, skeleton)
        if twice := shard.keys() & tensors.keys():
            raise SourceError(f"{index.label}: two shards hold '{min(twice)}'.", _MIXED_SAVES)
        tensors.update(shard)
        if isinstance(blob, File):
            paths.append(blob.path)
    if missing := [group for group in places if group.strip("/") not in skeleton.groups]:
        raise SourceError(f"{index.label}: no shard holds '{missing[0]}'.", _MIXED_SAVES)
    checkpoint = _checkpoint(skeleton, dict(sorted(tensors.items(), key=lambda t: t[0].split("/"))))
    checkpoint.paths = paths
    return checkpoint


def _datasets(blob: Blob, skeleton: Skeleton) -> dict[str, Tensor]:
    """A file's tensors by their paths. Its groups are added to `skeleton`."""
    contents = reader.read(blob)
    for path, attributes in contents.groups.items():
        skeleton.groups.setdefault(path, {}).update(attributes)
    return contents.tensors


def _listed(attributes: Attributes, key: str) -> list[str]:
    """A list of names, which Keras cuts into numbered attributes when it is long."""
    keys = [key] if key in attributes else [f"{key}{i}" for i in range(len(attributes))]
    return [text for key in keys if key in attributes for text in attributes[key].texts]


def _checkpoint(skeleton: Skeleton, tensors: dict[str, Tensor]) -> Checkpoint:
    """Names each dataset as its kind of file does: by the layers' lists, or by its path."""
    if names := _noted_names(skeleton, tensors):
        skeleton.paths = {name: path for path, name in names.items()}
        tree = {name: tensors[path] for path, name in names.items()}
        checkpoint = Checkpoint("keras", tree, by_attributes.CONVENTION)
        checkpoint.structure = skeleton
        return checkpoint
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
            text = "The optimizer's and the metrics' state is left out."
            checkpoint.remarks = [Remark(Code.TRAINING_STATE, text)]
        else:
            checkpoint.tree[path], skeleton.paths[path] = tensor, path
    if any(_POSITIONAL.fullmatch(name) for name in checkpoint.tree):
        checkpoint.convention = "keras3"
        checkpoint.readable_names = {path: _labelled(path, skeleton) for path in checkpoint.tree}
        checkpoint.own_names = {t: _fully_labelled(p, skeleton) for p, t in checkpoint.tree.items()}
        checkpoint.remarks += _about_gaps(checkpoint.tree)
    parts.name_parts(checkpoint)
    layers = _listed(skeleton.groups[root], "layer_names")
    config = "".join(_listed(skeleton.groups[""], "model_config"))
    checkpoint.numbered_places = wrappers.numbered_places(layers, config)
    checkpoint.layer_names = [f"{path} {skeleton.name_of(path)}" for path in skeleton.groups]
    return checkpoint


def _noted_names(skeleton: Skeleton, paths: Collection[str]) -> dict[str, str]:
    """Return the name of each dataset, if the file is a written model's and so notes them all."""
    names = {}
    for path in paths:
        group, _, key = path.rpartition("/")
        if (noted := skeleton.groups.get(group, {}).get(_TENSOR_NAME + key)) is None:
            return {}
        names[path] = "".join(noted.texts)
    return names if len({*names.values()}) == len(names) else {}


def _about_gaps(paths: Collection[str]) -> list[Remark]:
    """Keras counts a layer's variables from 0, so a gap shows that one is lost."""
    numbered = (path.rpartition("/") for path in paths if _POSITIONAL.fullmatch(path))
    before = (f"{group}/{int(number[:9]) - 1}" for group, _, number in numbered if number != "0")
    if not (missing := [path for path in before if path not in paths]):
        return []
    text = f"'{missing[0]}' is missing, though its layer has later variables."
    return [
        Remark(Code.MISSING_TENSORS, text, missing, "The file may be damaged. Get a fresh copy.")
    ]


def _fully_labelled(path: str, skeleton: Skeleton) -> str:
    """With the own name of each layer that the path merely counts, at any depth."""
    levels, labels = path.split("/"), []
    for depth, level in enumerate(levels):
        name = skeleton.name_of("/".join([*levels[: depth + 1], "vars"]))
        is_counted = depth and levels[depth - 1] in ("layers", "_layers")
        if not (level == "layers" and not name):
            labels.append(name if name and is_counted else level)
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
    label = skeleton.name_of(f"{match[1]}/vars") or match[1][len("layers/") :]
    return f"{label}{match[2]}"


def _unstorable(name: str, is_by_path: bool) -> str:
    """Why a tensor would come back under another name, or not at all."""
    if re.search("[\0\ud800-\udfff]", name):
        return "it holds a character that is no text"
    if {"", "."} & set(name.split("/")):
        return "a level of its path is empty or a dot"
    if name.count("/") >= limits.NESTING.most:
        return "its path has too many levels"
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
        for path, name in labels.items():
            skeleton.groups[f"{path}/vars"] = {"name": Attribute.of_text(name)}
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
            skeleton.groups[layer][_WHOLE_NAMES] = _TRUE
    skeleton.groups[""] = {
        **_name_list("layer_names", [layer.encode() for layer in layers if layer != _TOP_LEVEL]),
        "backend": Attribute.of_text("tensorflow"),
        "keras_version": Attribute.of_text("2.15.0"),
    }
    return skeleton


def _skeleton_by_attributes(names: list[str]) -> Skeleton:
    skeleton = Skeleton()
    skeleton.paths, skeleton.groups = by_attributes.paths_of(names), {"vars": {}}
    for name, path in skeleton.paths.items():
        if problem := _unstorable(path, is_by_path=True):
            raise OutputError(f"HDF5 cannot hold the name {name!r}: {problem}.", "Use --rename.")
        group, _, key = path.rpartition("/")
        skeleton.groups.setdefault(group, {})[_TENSOR_NAME + key] = Attribute.of_text(name)
    return skeleton


def _name_list(key: str, names: list[bytes]) -> Attributes:
    step = max(1, 60_000 // max(map(len, names), default=1))  # an attribute holds 64 kB
    if len(names) <= step:
        return {key: Attribute.of_names(names)}
    starts = range(0, len(names), step)
    return {f"{key}{at // step}": Attribute.of_names(names[at : at + step]) for at in starts}


def write(tensors: dict[str, Tensor], output: Output) -> None:
    """With the groups of the source or the template, where that has the same tensors."""
    skeleton = output.structure
    positional = output.name.endswith(".weights.h5")
    if output.convention == by_attributes.CONVENTION:
        skeleton = _skeleton_by_attributes(list(tensors))
    elif not isinstance(skeleton, Skeleton) or skeleton.paths.keys() != tensors.keys():
        skeleton = _skeleton_for(list(tensors), positional, output.layer_names)
    written = {path.partition("/")[0] for path in skeleton.paths.values()}
    groups = {
        path: attributes
        for path, attributes in skeleton.groups.items()
        if not _TRAINING_STATE.match(path) or path.partition("/")[0] in written
    }
    datasets = {skeleton.paths[name]: tensor for name, tensor in tensors.items()}
    if len(datasets) < len(tensors):
        raise OutputError("Two tensors would have one place in the HDF5 file.", "Use --rename.")
    folder, _, name = output.name.rpartition("/")
    if name == _BACKBONE and (head := _take_task(datasets)):
        of_the_head = {"vars": {}, **_take_task(groups)}
        path = f"{folder}/{PRESET_HEAD}".lstrip("/")
        writer.write(Hdf5Contents(of_the_head, head), output.file(path))
    writer.write(Hdf5Contents(groups, datasets), output.file())


def _take_task(entries: dict[str, _Entry]) -> dict[str, _Entry]:
    """Remove the entries of a preset's head, and return them under their paths in its file."""
    paths = [path for path in entries if path.startswith(TASK)]
    return {path.removeprefix(TASK): entries.pop(path) for path in paths}
