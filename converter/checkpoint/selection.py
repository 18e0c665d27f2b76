"""Finds the model's weights in a checkpoint tree, or follows `--select` to them."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from ..common.errors import SourceError, UsageError, listed, nearest
from ..common.lazy import np
from ..common.questions import question
from ..common.text import flag, plural
from ..formats.checkpoint import Checkpoint, Selection
from ..registry import conventions
from ..tensors import tree
from ..tensors.tensor import InMemory, Tensor, Unreadable

_TRAINING_KEY = re.compile(
    r"(.*[_.-])?(opt|optim(izer)?s?|sched(uler)?s?|amp|scaler|rng|random|"
    r"callbacks|loops|metrics?|history|hyper_parameters|hparams|args)([_.-].*|\d*)",
    re.IGNORECASE,
)
_LOSS_KEY = re.compile(r"(criterion|loss(es|_fn)?)(_state_dict|_state)?")
_PARAMETER = re.compile(
    r"(.*[./_])?(weight|bias|kernel|gamma|beta|embeddings?|[wb])(_\w{1,12})?(:0)?"
)
_DOTTED_PARAMETER = re.compile(r".+[./](weight|bias|kernel)(_\w{1,12})?")
# Those of Flax, Haiku and Caffe.
_LAYER_KEYS = {"kernel", "scale", "embedding", "w", "b", "mean", "var", "weights", "biases"}


class ModelCandidate(NamedTuple):
    """A part of the tree that may be the model."""

    path: tree.Path
    node: Any

    @property
    def key(self) -> str:
        """As --select would spell it."""
        return "/".join(self.path) or "."


class AmbiguousSelection(SourceError):
    """The checkpoint holds several models. `keys` are the choices."""

    def __init__(self, label: str, found: list[ModelCandidate]) -> None:
        self.keys = [candidate.key for candidate in found]
        options = (f"--select {c.key}  ({plural(_count(c.node), 'tensor')})" for c in found)
        super().__init__(
            f"{label}: it holds several models:\n{listed(options)}",
            "Pick one, or pass --select . to take everything.",
        )
        answers = (flag("select", key) for key in self.keys)
        self.asking(question("The source", "which of its models to read", answers))

    def __reduce__(self) -> Any:
        return SourceError, (self.problem, self.remedy)


def select(checkpoint: Checkpoint, key: str | None) -> Selection:
    """The part that `key` names; with no key, the only model in the checkpoint."""
    if checkpoint.model and not key:
        return checkpoint.model
    if key in checkpoint.other_models:
        return checkpoint.other_models[key]
    root, label = checkpoint.tree, checkpoint.label
    if not key and tree.is_flat(root) and root:
        return Selection(".", root, tree.tensors(root, label), {})
    chosen = _follow(root, key, label) if key else _find(root, label)
    aside = {}
    if not key and isinstance(chosen.node, dict) and _own_bytes(chosen.node):
        aside = {
            k: "training state"
            for k, v in chosen.node.items()
            if isinstance(v, dict) and _is_optimizer(v)
        }
    if aside:
        chosen = chosen._replace(node={k: v for k, v in chosen.node.items() if k not in aside})
    tensors = tree.tensors(chosen.node, label)
    lists = _number_lists(chosen.node) if key != "." else {}
    tensors |= _listed_weights(lists)
    if not tensors and key != ".":
        named = sorted({v.name for _, v in tree.leaves(root) if isinstance(v, tree.Placeholder)})
        raise SourceError(
            f"{label}: {f'{key!r}' if key else 'it'} holds no tensors."
            + (f" It names code, none of which was run: {', '.join(named[:5])}." if named else ""),
            "Check that this is the weights file; `weightferry inspect --select .` shows its "
            "contents.",
        )
    others = {
        ".".join(path): "not a tensor"
        for path, value in tree.leaves(chosen.node)
        if not isinstance(value, Tensor) and len(path) == 1
    }
    others.update((name, "a list of numbers") for name in lists if name not in tensors)
    others.update([*((str(k), reason) for k, reason in aside.items()), *_beside(root, chosen.path)])
    return Selection(chosen.key, chosen.node, tensors, others)


def _number_lists(node: Any, path: tree.Path = ()) -> dict[str, list[Any]]:
    """Return the lists below a node that hold floats, at any depth, by their names."""
    first = node
    while isinstance(first, list) and first:
        first = first[0]
    if first is not node and type(first) is float:
        return {".".join(path): node}
    found = {}
    for key, child in tree.children(node):
        if tree.is_branch(child):
            found.update(_number_lists(child, (*path, key)))
    return found


def _listed_weights(lists: Mapping[str, list[Any]]) -> dict[str, Tensor]:
    """Return as tensors the lists that are named as parameters are, as `tolist()` leaves them."""
    tensors: dict[str, Tensor] = {}
    for name, numbers in lists.items():
        if _PARAMETER.fullmatch(name):
            try:
                values = np.array(numbers, "f8")
            except (ValueError, TypeError):
                tensors[name] = Unreadable("a ragged list of numbers")
                continue
            with np.errstate(over="ignore"):
                narrow = values.astype("f4")
            tensors[name] = InMemory(narrow if np.array_equal(narrow, values) else values)
    return tensors


def _beside(root: Any, path: tree.Path) -> Iterator[tuple[str, str]]:
    node = root
    for depth, level in enumerate(path):
        children = dict(tree.children(node))
        for key, value in children.items():
            if key != level and (
                level in children or not key.startswith((f"{level}.", f"{level}/"))
            ):
                count = _count(value)
                reason = "outside the selected weights" + (
                    f" ({plural(count, 'tensor')})" if count else ""
                )
                yield "/".join((*path[:depth], key)), reason
        node = children.get(level)


def _count(node: Any) -> int:
    return sum(isinstance(value, Tensor) for _, value in tree.leaves(node))


def _follow(root: Any, key: str, label: str) -> ModelCandidate:
    """A level is a key (which may itself hold slashes), or a prefix that names share."""
    node, rest = root, [level for level in key.split("/") if level not in ("", ".")]
    path: tree.Path = ()
    while rest:
        children = dict(tree.children(node))
        taken = next((n for n in range(len(rest), 0, -1) if "/".join(rest[:n]) in children), 0)
        level, rest = "/".join(rest[: taken or 1]), rest[taken or 1 :]
        prefixes = (f"{level}.", f"{level}/")
        below = {k[len(level) + 1 :]: v for k, v in children.items() if k.startswith(prefixes)}
        if not taken and not below:
            raise UsageError(
                f"{label}: --select {key}: there is no '{level}' in {'/'.join(path) or 'it'}.",
                f"{nearest(level, children)}It holds:\n{listed(children)}",
            )
        node, path = children[level] if taken else below, (*path, level)
    return ModelCandidate(path, {path[-1]: node} if isinstance(node, Tensor) and path else node)


@cache
def _optimizer_key() -> re.Pattern[str]:
    """A key that only an optimizer's state has, in any framework."""
    return re.compile("|".join(conventions.stated("optimizer_keys").values()))


def _is_optimizer(node: Any) -> bool:
    keys = [key for key in node if isinstance(key, str)] if isinstance(node, dict) else []
    return any(map(_optimizer_key().fullmatch, keys))


def _is_training_state(key: str, node: Any) -> bool:
    if _is_optimizer(node) or _LOSS_KEY.fullmatch(key):
        return True
    # A key such as "opt" or "amp" may also name a model; dotted parameter names settle it.
    return bool(_TRAINING_KEY.fullmatch(key)) and not any(
        _DOTTED_PARAMETER.fullmatch(path[-1]) for path, _ in tree.leaves(node) if path
    )


def _groups(node: Any, path: tree.Path) -> list[tuple[ModelCandidate, bool]]:
    """Each container that holds tensors itself, and whether their names are a model's."""
    children = list(tree.children(node))
    branches = {k: v for k, v in children if tree.is_branch(v) and not _is_training_state(k, v)}
    below = [group for key, value in branches.items() for group in _groups(value, (*path, key))]
    names = [key for key, value in children if isinstance(value, Tensor)]
    if not names:
        return below
    # Beside a whole model, a loose "class_weight" or "gamma" is no model of its own.
    pattern = _DOTTED_PARAMETER if any(is_model for _, is_model in below) else _PARAMETER
    return [(ModelCandidate(path, node), any(map(pattern.fullmatch, names))), *below]


def models_in(root: Any) -> list[ModelCandidate]:
    """Each part of a tree whose tensors are named as a model's are."""
    return [candidate for candidate, is_model in _groups(root, ()) if is_model]


def _own_bytes(node: Any) -> int:
    return sum(value.nbytes for _, value in tree.children(node) if isinstance(value, Tensor))


def _find(root: Any, label: str) -> ModelCandidate:
    found = models_in(root)
    if not found:  # no names tell, so a group must at least outweigh the loose tensors above it
        groups = (candidate for candidate, _ in _groups(root, ()) if candidate.path)
        found = [
            c for c in groups if isinstance(c.node, dict) and _own_bytes(c.node) > _own_bytes(root)
        ]
    if len(found) > 1:
        found = _without_repeats(found, label)
    if len(found) <= 1:
        return found[0] if found else ModelCandidate((), root)
    if any(_LAYER_KEYS & dict(tree.children(c.node)).keys() for c in found) and all(
        len(c.node) <= 4 for c in found
    ):
        return _enclosing(root, found)  # one model, nested layer by layer
    raise AmbiguousSelection(label, found)


def _without_repeats(found: list[ModelCandidate], label: str) -> list[ModelCandidate]:
    """A group whose very tensors lie in another, as a backbone saved again does, is no choice."""
    held = [{t.identity for t in tree.tensors(c.node, label).values()} for c in found]
    largest = max(range(len(found)), key=lambda at: len(held[at]))
    return [c for at, c in enumerate(found) if at == largest or not held[at] <= held[largest]]


def _enclosing(root: Any, found: list[ModelCandidate]) -> ModelCandidate:
    chosen = ModelCandidate((), root)
    for levels in zip(*(candidate.path for candidate in found)):
        if len(set(levels)) > 1:
            break
        chosen = ModelCandidate(
            (*chosen.path, levels[0]), dict(tree.children(chosen.node))[levels[0]]
        )
    return chosen
