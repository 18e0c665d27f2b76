"""OneFlow: the folder of 0.9, the older folder per variable, and the single file of 1.0."""

import os
import re
from functools import lru_cache
from math import prod
from typing import Any

from ..common import limits
from ..common.errors import OutputError, SourceError, damaged
from ..common.names import natural
from ..storage.folders import Folder
from ..storage.output import Output, OutputFile
from ..tensors import dtypes
from ..tensors.computed import Cast
from ..tensors.tensor import Stored, Tensor
from ..tensors.tree import Placeholder
from .checkpoint import Checkpoint
from .pickles.interpreter import PickleInterpreter
from .pickles.parser import Call, Pickle
from .pickles.writer import InlinePickleWriter, PickleWriter
from .source import Source
from .torch.objects import module_or_unknown

_TYPES = {  # oneflow/core/common/data_type.proto
    "kChar": (1, "int8"), "kFloat": (2, "float32"), "kDouble": (3, "float64"),
    "kInt8": (4, "int8"), "kInt32": (5, "int32"), "kInt64": (6, "int64"), "kUInt8": (7, "uint8"),
    "kFloat16": (9, "float16"), "kBFloat16": (11, "bfloat16"), "kBool": (12, "bool"),
    "kUInt16": (13, "uint16"), "kUInt32": (14, "uint32"), "kUInt64": (15, "uint64"),
    "kInt16": (17, "int16"), "kComplex64": (20, "complex64"), "kComplex128": (21, "complex128"),
}  # fmt: skip
# flow.load goes through numpy and knows only these. bfloat16 travels as float32.
_LOADABLE = "kFloat kDouble kInt8 kInt32 kInt64 kUInt8 kFloat16 kBFloat16 kBool"
DTYPES = {dtypes.DTYPES[_TYPES[word][1]]: word for word in _LOADABLE.split()}
_TENSOR_CLASSES = ("oneflow.Tensor", "oneflow.nn.Parameter", "oneflow._oneflow_internal.Tensor",
                   "oneflow._oneflow_internal.nn.Parameter")  # fmt: skip


def _is_variable(item: object) -> bool:
    return isinstance(item, Folder) and bool(item.file("out") or item.file("meta"))


def sniff(source: Source) -> bool:
    """Whether it is any of the three."""
    if source.is_pickle:
        root = source.pickle.root
        return (isinstance(root, dict) and "__oneflow__" in root) or any(
            name.startswith("oneflow") for name in source.pickle.globals
        )
    folder = source.members
    if any(folder.file(name) for name in ("pickled_data", "snapshot_done", "model.mlir")):
        return True
    return any(_is_variable(folder.child(name)) for name in folder.names()[:20])


def read(source: Source) -> Checkpoint:
    """The tree, from whichever of the three it is."""
    if source.is_pickle:
        folder = source.parent if source.name == "pickled_data" else None
        return _read_pickle(source.pickle, folder, source)
    if index := source.members.file("pickled_data"):
        return _read_pickle(Pickle(index), source.members, source)
    tensors = _read_variables(source.members, "")
    if tensors and all(re.fullmatch(r"(global_)?tensor_\d+", name) for name in tensors):
        source.members.need("pickled_data", source.label)
    checkpoint = Checkpoint("oneflow", tensors, "oneflow")
    for name in tensors:
        owner, _, slot = name.rpartition("-")
        if name.startswith("System-"):
            checkpoint.training_state[name] = "a training counter"
        elif owner in tensors and slot in ("m", "v", "momentum", "max_v", "mean_square", "sum"):
            checkpoint.training_state[name] = "optimizer state"
    return checkpoint


def _read_pickle(pickle: Pickle, folder: Folder | None, source: Source) -> Checkpoint:
    """In a folder's pickle a tensor names its own subfolder. In a file, it lies inline."""

    def tensor(reader: PickleInterpreter, call: Call) -> Any:
        if "path" in call.state:
            if folder is None:
                raise damaged(source.label, "it refers to a folder that is not there")
            return _read_variable(folder, call.state["path"])
        data = reader.value(call.state["data"])
        is_bfloat16 = call.state["dtype"].state == _TYPES["kBFloat16"][0]
        return _as_bfloat16(data) if is_bfloat16 else data

    reader = PickleInterpreter(
        pickle.blob.label, source.spool, dict.fromkeys(_TENSOR_CLASSES, tensor)
    )
    reader.meanings["oneflow.cast"] = _cast_on_loading
    reader.unknown = module_or_unknown
    tree = reader.tree(pickle.root)
    is_wrapped = isinstance(tree, dict) and "protocol_version" in tree
    checkpoint = Checkpoint("oneflow", tree["data"] if is_wrapped else tree, "oneflow")
    checkpoint.code = pickle.globals
    return checkpoint


def _cast_on_loading(reader: PickleInterpreter, call: Call) -> Tensor:
    if call.arguments[1].name != "oneflow.bfloat16":
        raise ValueError("it casts a tensor in an unknown way")
    return _as_bfloat16(reader.value(call.arguments[0]))


def _as_bfloat16(stored: Stored) -> Tensor:
    """OneFlow saves bfloat16 widened to float32, whose upper halves are the values."""
    if stored.dtype.size == 2:
        return stored.retyped(dtypes.BFLOAT16)
    strides = [2 * stride for stride in stored.strides]
    return Stored(stored.blob, dtypes.BFLOAT16, stored.shape, stored.offset + 2, strides)


def _widened(tensor: Tensor) -> Tensor:
    return Cast(tensor, dtypes.FLOAT32, "", False) if tensor.dtype == dtypes.BFLOAT16 else tensor


def _read_variables(folder: Folder, prefix: str) -> dict[str, Tensor]:
    limits.NESTING.check(folder.label, prefix.count("/"))
    names = folder.names()
    limits.ENTRIES.check(folder.label, len(names))
    tensors: dict[str, Tensor] = {}
    for name in sorted(names, key=natural):
        child = folder.child(name)
        if _is_variable(child):
            tensors[prefix + name] = _read_variable(folder, name)
        elif isinstance(child, Folder) and not name.startswith("."):
            tensors.update(_read_variables(child, f"{prefix}{name}/"))
    return tensors


def _read_variable(folder: Folder, path: str) -> Tensor:
    data = folder.need(f"{path}/out", folder.label)
    if (meta := folder.file(f"{path}/meta")) is None:
        raise SourceError(
            f"{data.label}: the 'meta' file with its shape and type is missing.",
            "OneFlow before 0.3 saved none: load the model there and save it again.",
        )
    word, shape = _described(meta.read_all())
    if word not in _TYPES:
        raise damaged(meta.label, "it names no known data type")
    if word == "kBFloat16" and data.size == 4 * prod(shape):
        return _as_bfloat16(Stored(data, dtypes.FLOAT32, shape))
    return Stored.filling(data, dtypes.DTYPES[_TYPES[word][1]], shape)


@lru_cache(maxsize=16)
def _described(meta: bytes) -> tuple[str, tuple[int, ...]]:
    """The data type's name and the shape. Many tensors have the very same text."""
    text = meta.decode("ascii", "replace")
    word = re.search(r"data_type:\s*(\w+)", text)
    return word[1] if word else "", tuple(map(int, re.findall(r"dim:\s*(-?\d{1,19})", text)))


def _write_variable(output: Output, folder: str, tensor: Tensor) -> None:
    dims = "".join(f"  dim: {size}\n" for size in tensor.shape)
    meta = f"shape {{\n{dims}}}\ndata_type: {DTYPES[tensor.dtype]}\n"
    output.file(f"{output.name}/{folder}/meta").write(meta.encode())
    output.file(f"{output.name}/{folder}/out").tensor(tensor)


class _FolderWriter(PickleWriter):
    """Puts each tensor into a subfolder of its own."""

    def __init__(self, output: Output, file: OutputFile) -> None:
        super().__init__(file.write)
        self._output, self._count = output, 0

    def tensor(self, tensor: Tensor) -> None:
        if tensor.dtype == dtypes.BFLOAT16:  # OneFlow 0.9 cannot load its own bfloat16 saves
            self.call("oneflow.cast", _widened(tensor), Placeholder("oneflow.bfloat16"))
            return
        folder, self._count = f"tensor_{self._count}", self._count + 1
        _write_variable(self._output, folder, tensor)
        self.name("oneflow.Tensor")
        self.items(b")\x81", [{"path": folder}], b"b")


class _FileWriter(InlinePickleWriter):
    """Puts each tensor inline, as a numpy array."""

    def tensor(self, tensor: Tensor) -> None:
        self.name("oneflow.Tensor")
        self.items(b")\x81}(", ["data"], b"")
        super().tensor(_widened(tensor))
        self.items(b"", ["device", "cpu", "dtype"], b"")
        self.name("oneflow._oneflow_internal.dtype")
        self.items(b")\x81", [_TYPES[DTYPES[tensor.dtype]][0]], b"bub")


def write(tree: Any, output: Output) -> None:
    """The folder of 0.9."""
    index = output.file(f"{output.name}/pickled_data")
    _FolderWriter(output, index).dump({"protocol_version": 1, "data": tree})


def write_file(tree: Any, output: Output) -> None:
    """The single file of 1.0."""
    _FileWriter(output.file()).dump({"protocol_version": 1, "__oneflow__": None, "data": tree})


def write_snapshot(tensors: dict[str, Tensor], output: Output) -> None:
    """The older folder, with a subfolder for each variable."""
    for name, tensor in tensors.items():
        if re.search(r"[/\\\0]", name) or name in ("", ".", "..", "snapshot_done", "pickled_data"):
            raise OutputError(
                f"'{name}' cannot be the name of a variable's folder.",
                "Use --rename, or --to oneflow, which takes any name.",
            )
        if tensor.dtype == dtypes.BFLOAT16:
            raise OutputError(
                f"OneFlow cannot load the bfloat16 tensor '{name}' from a folder per variable.",
                "Use --dtype float32, or --to oneflow.",
            )
        _write_variable(output, name, tensor)
    output.file(f"{output.name}/snapshot_done")


def owns(folder: str, name: str) -> bool:
    """Whether an entry is a variable's own folder, as the older layout has them."""
    return all(os.path.isfile(os.path.join(folder, name, part)) for part in ("meta", "out"))


def repaired_format(checkpoint: Checkpoint) -> str:
    """A single file stays one."""
    is_file = bool(checkpoint.paths) and all(map(os.path.isfile, checkpoint.paths))
    return "oneflow-file" if is_file else "oneflow"
