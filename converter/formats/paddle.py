"""Paddle: a pickle of numpy arrays. Any other pickle of arrays reads the same way."""

from typing import Any

from ..storage.output import Output
from ..tensors import dtypes, tree, views
from ..tensors.tensor import Stored, Tensor, checked_shape
from . import paddle_inference
from .checkpoint import Checkpoint
from .flax import variables
from .pickles.interpreter import PickleInterpreter
from .pickles.writer import InlinePickleWriter
from .source import Source

# uint16 is missing because Paddle reads it as bfloat16.
DTYPES = [
    dtypes.DTYPES[name]
    for name in "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 "  # noqa: SIM905
    "complex64 complex128".split()
]
_NAME_TABLE, _SPLIT_TABLE = "StructuredToParameterName@@", "UnpackBigParamInfor@@"


def sniff(source: Source) -> bool:
    """It takes any pickle that no earlier format took, and exported models."""
    return source.is_pickle or paddle_inference.sniff(source)


def read(source: Source) -> Checkpoint:
    """The convention is Paddle's only if something in the file or its name says so."""
    if not source.is_pickle:
        return paddle_inference.read(source)
    # Paddle pickles a bare DenseTensor as eval("data", {"data": array}).
    dense = {"builtins.eval": lambda reader, call: _dense_tensor(reader.value(call.arguments))}
    root = PickleInterpreter(source.label, source.spool, dense).tree(source.pickle.root)
    is_paddle = (
        (isinstance(root, dict) and _NAME_TABLE in root)
        or "builtins.tuple" in source.pickle.globals
        or source.name.rpartition(".")[2].startswith("pd")
    )
    checkpoint = Checkpoint("paddle", root, None)
    checkpoint.code = source.pickle.globals
    if is_paddle:
        checkpoint.convention, checkpoint.names_parameters = "paddle", True
        checkpoint.tree, checkpoint.own_names = _state_dict(root) or _any_tree(root)
    elif not tree.is_flat(root):
        variables.recognise(checkpoint)
    return checkpoint


def _state_dict(root: Any) -> tuple[Any, dict[Tensor, str]] | None:
    """As `_any_tree`, with no walk, where the root is only tensors and the table of their names."""
    names = root.get(_NAME_TABLE) if isinstance(root, dict) else None
    if not isinstance(names, dict):
        return None
    tensors = dict(root)
    del tensors[_NAME_TABLE]
    if not tree.is_flat(tensors):
        return None
    own_names = {}
    for key, tensor in tensors.items():
        if tensor.dtype.name == "uint16":
            tensor = tensors[key] = _restored((), tensor)
        if isinstance(name := names.get(key), str):
            own_names[tensor] = name
    return tensors, own_names


def _any_tree(root: Any) -> tuple[Any, dict[Tensor, str]]:
    """The tree without what `paddle.save` adds, and Paddle's own name for each tensor."""
    restored, names = tree.rebuilt(root, _restored), _parameter_names(root)
    return restored, {
        tensor: names[path]
        for path, tensor in tree.leaves(restored)
        if path in names and isinstance(tensor, Tensor)
    }


def _parameter_names(root: Any) -> dict[tree.Path, str]:
    """From a state dict's table, or from the pairs that stand for tensors elsewhere."""
    return {
        (*path[:-2], path[-1]) if _NAME_TABLE in path[-2:-1] else path[:-1]: name
        for path, name in tree.leaves(root)
        if isinstance(name, str) and (_NAME_TABLE in path[-2:-1] or path[-1:] == ("0",))
    }


def _dense_tensor(arguments: Any) -> Any:
    found = arguments[1].get("data") if arguments[1:] and isinstance(arguments[1], dict) else None
    return found if isinstance(found, Tensor) else tree.Placeholder("builtins.eval")


def _restored(path: tree.Path, node: Any) -> Any:
    """One node of the tree, without what `paddle.save` wraps around tensors."""
    if (
        type(node) is tuple
        and len(node) == 2
        and type(node[0]) is str
        and isinstance(node[1], Tensor)
    ):
        node = node[1]  # outside a state dict, a tensor is saved with its internal name
    if isinstance(node, Stored) and node.dtype.name == "uint16":
        return node.retyped(dtypes.BFLOAT16)
    if isinstance(node, dict) and (_NAME_TABLE in node or _SPLIT_TABLE in node):
        node = {key: value for key, value in node.items() if key != _NAME_TABLE}
        for name, split in node.pop(_SPLIT_TABLE, {}).items():
            parts = [_restored(path, node.pop(part)) for part in split["slices"]]
            node[name] = views.reshape(
                views.concatenate(parts), checked_shape(split["OriginShape"], name)
            )
    return node


def write(root: Any, output: Output) -> None:
    """A pickle that `paddle.load` takes."""
    if isinstance(root, dict) and all(isinstance(value, Tensor) for value in root.values()):
        # paddle.load makes tensors of the arrays that this table lists.
        root = {**root, _NAME_TABLE: {key: str(key) for key in root}}
    InlinePickleWriter(output.file()).dump(root)
