"""The checkpoint tree: dicts, lists and plain values, with lazy tensors among the leaves."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ..common import limits
from ..common.errors import SourceError
from .tensor import Tensor

Path: TypeAlias = tuple[str, ...]
BRANCHES = (dict, list, tuple)


class Record(dict[Any, Any]):
    """A dict that stands for something else: an OrderedDict, a module, an unknown object."""

    def __init__(self, origin: str, items: Any = ()) -> None:
        super().__init__(items)
        self.origin = origin
        self.attributes: Any = None  # such as a state dict's `_metadata`


class Placeholder:
    """A function or an object that a file names. Nothing is imported or called for it."""

    def __init__(self, name: str, arguments: Any = None) -> None:
        self.name, self.arguments = name, arguments

    def __repr__(self) -> str:
        return f"<{self.name}>"


def children(node: Any) -> Iterator[tuple[str, Any]]:
    """The entries of a dict or a list, with their keys as text."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield (key.decode("latin-1") if isinstance(key, bytes) else str(key)), value
    elif isinstance(node, (list, tuple)):
        for index, value in enumerate(node):
            yield str(index), value


def is_branch(node: Any) -> bool:
    """Whether it can hold other nodes."""
    return isinstance(node, BRANCHES)


def is_flat(node: Any) -> bool:
    """Whether it is only tensors by name, as most models are. Those need no walk."""
    return (
        isinstance(node, dict)
        and set(map(type, node)) <= {str}
        and all(issubclass(kind, Tensor) for kind in set(map(type, node.values())))
    )


def leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every node that is no branch, with its path."""
    if not is_branch(node):
        yield path, node
    for key, value in children(node):
        if isinstance(value, BRANCHES):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def tensors(node: Any, label: str) -> dict[str, Tensor]:
    """Every tensor below `node`, with nested levels joined by dots."""
    if is_flat(node):
        limits.ENTRIES.check(label, len(node))
        return dict(node)
    found: dict[str, Tensor] = {}
    for path, value in leaves(node):
        if isinstance(value, Tensor):
            name = ".".join(path) if path else "tensor"
            if name in found:
                raise SourceError(
                    f"{label}: two tensors would both be named '{name}'.",
                    "Pick one part of the checkpoint with --select.",
                )
            found[name] = value
    limits.ENTRIES.check(label, len(found))
    return found


REMOVE = object()


def rebuilt(node: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """A copy with `change` applied to each node, parents first.

    REMOVE deletes a dict's entry; in a list it leaves None, so that positions hold.
    """
    node = change(path, node)
    if not is_branch(node):
        return node
    values = [rebuilt(value, change, (*path, key)) for key, value in children(node)]
    if not isinstance(node, dict):
        return type(node)(None if value is REMOVE else value for value in values)
    items = [(key, value) for key, value in zip(node, values) if value is not REMOVE]
    if not isinstance(node, Record):
        return dict(items)
    record = Record(node.origin, items)
    record.attributes = node.attributes
    return record
