"""A model's variables as one flat set of names, and back.

Linen sorts them into collections, as in `params/norm/scale` and `batch_stats/norm/mean`. NNX keeps
a layer's together. Both are `norm.scale` and `norm.mean` here.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...common.errors import OutputError, damaged
from ...common.text import plural
from ...storage.output import Output
from ...tensors import tree
from ...tensors.tensor import Tensor
from ..checkpoint import Checkpoint, Selection

Keys = tuple[Any, ...]  # NNX numbers the entries of a list with integers
_COLLECTIONS = ("params", "batch_stats")
_STATISTICS = ("mean", "var")
_OF_TRAINING = ("opt_state", "optimizer", "step", "rngs", "metrics", "tx")
_ONLY_OF_FLAX = re.compile(
    r"(^|/)(params|batch_stats)/.*/(kernel|scale|embedding|mean)$|/embedding$|/out/kernel$"
    r"|(^|/)(Dense|Conv|ConvTranspose|\w+Norm|\w+Attention)_\d+/(\w+/)?(kernel|scale)$"
)
_NEVER_OF_FLAX = re.compile(r"/(gamma|moving_mean|embeddings|recurrent_kernel)$|:0$")


class Places(NamedTuple):
    """Where a file kept each of its model's tensors, so that another can be laid out alike."""

    keys: Mapping[str, Keys]


def checkpoint_of(format: str, root: Any, label: str) -> Checkpoint:
    """With its model found, among an optimizer's state and whatever else was saved."""
    path, node = _model_in(root)
    has_collections = _has_collections(node)
    tensors: dict[str, Tensor] = {}
    keys: dict[str, Keys] = {}
    others = dict(_beside(root, path, node, has_collections))
    for leaf_path, value in _leaves(node, ()):
        if has_collections and leaf_path[0] not in _COLLECTIONS:
            continue
        name = ".".join(map(str, leaf_path[has_collections:]))
        if not isinstance(value, Tensor) or "rngs" in leaf_path:
            others[name] = "a random state" if "rngs" in leaf_path else "not a tensor"
        elif name in tensors:
            raise damaged(label, f"two of its variables would both be named '{name}'")
        else:
            tensors[name], keys[name] = value, leaf_path
    checkpoint = Checkpoint(format, root, "nnx" if format == "nnx" else "flax")
    checkpoint.structure = Places(keys)
    if tensors:
        checkpoint.model = Selection("/".join(map(str, path)) or ".", tensors, tensors, others)
    return checkpoint


def recognise(checkpoint: Checkpoint) -> None:
    """Mark a pickle's or an npz's tree as Flax's, if its names are ones that only Flax gives."""
    leaves = tree.leaves(checkpoint.tree)
    paths = ["/".join(path) for path, leaf in leaves if isinstance(leaf, Tensor)]
    if not any(map(_ONLY_OF_FLAX.search, paths)) or any(map(_NEVER_OF_FLAX.search, paths)):
        return
    checkpoint.convention = "flax"
    for path in paths:
        levels = path.split("/")
        # A selection starts at any level, and joins nested levels with dots.
        for start in range(len(levels)):
            inner_levels = levels[start:]
            plain = ".".join(
                inner_levels[inner_levels[0] in _COLLECTIONS and len(inner_levels) > 1 :]
            )
            checkpoint.readable_names[".".join(inner_levels)] = checkpoint.readable_names[
                "/".join(inner_levels)
            ] = plain
    if tree.is_flat(checkpoint.tree):
        checkpoint.structure = Places({path: tuple(path.split("/")) for path in paths})


def _has_collections(node: Any) -> bool:
    return isinstance(node, dict) and isinstance(node.get("params"), dict)


def _model_in(root: Any) -> tuple[Keys, Any]:
    """A TrainState may hold all variables as its `params`, and may lie in a dict of its own."""
    path, node = tuple[Any, ...](), root
    while isinstance(node, dict):
        branches = [
            k for k, child in node.items() if isinstance(child, dict) and k not in _OF_TRAINING
        ]
        if _has_collections(node):
            inner = ["params"] if _has_collections(node["params"]) else []
        elif len(branches) == 1 and any(key in node for key in _OF_TRAINING if key != "rngs"):
            inner = branches
        else:
            inner = [key for key in branches if _has_collections(node[key])]
        if len(inner) != 1:
            break
        path, node = (*path, inner[0]), node[inner[0]]
    return path, node


def _beside(root: Any, path: Keys, node: Any, has_collections: bool) -> Iterator[tuple[str, str]]:
    """What is left out, above the model and among its other collections."""
    for depth in range(len(path) + has_collections):
        kept = _COLLECTIONS if depth == len(path) else path[depth : depth + 1]
        for key, child in root.items():
            if key not in kept:
                count = sum(isinstance(leaf, Tensor) for _, leaf in tree.leaves(child))
                size = f" ({plural(count, 'tensor')})" if count else ""
                yield (
                    "/".join(map(str, (*path[:depth], key))),
                    f"outside the selected weights{size}",
                )
        root = root[path[depth]] if depth < len(path) else node


def _leaves(node: Any, path: Keys) -> Iterator[tuple[Keys, Any]]:
    if not tree.is_branch(node):
        yield path, node
        return
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield from _leaves(child, (*path, key))


def placed(tensors: Mapping[str, Tensor], output: Output) -> dict[Keys, Tensor]:
    """As in the file that the output takes after, or else as its convention has them."""
    like = output.structure.keys if isinstance(output.structure, Places) else {}
    if tensors.keys() <= like.keys():
        return {like[name]: tensor for name, tensor in tensors.items()}
    paths = [tuple(name.split(".")) for name in tensors]
    has_statistics = any(path[-1] in _STATISTICS for path in paths)
    # transformers saves a model's `params` alone, unless it has statistics too.
    is_sorted = output.convention == "flax" or (
        output.convention == "flax_params" and has_statistics
    )
    if is_sorted and not any(path[0] in _COLLECTIONS for path in paths):
        paths = [(_COLLECTIONS[path[-1] in _STATISTICS], *path) for path in paths]
    return dict(zip(paths, tensors.values()))


def nested(tensors: Mapping[Keys, Tensor]) -> dict[Any, Any]:
    """The tree of dicts that has these paths."""
    root: dict[Any, Any] = {}
    for path, tensor in tensors.items():
        branch: Any = root
        for key in path[:-1]:
            branch = branch.setdefault(key, {}) if isinstance(branch, dict) else None
        if not isinstance(branch, dict) or branch.setdefault(path[-1], tensor) is not tensor:
            raise OutputError(
                f"Flax cannot hold '{'.'.join(map(str, path))}': a layer has that name too.",
                "Change one of them with --rename.",
            )
    return root
