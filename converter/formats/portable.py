"""Makes a checkpoint tree hold only what loads anywhere: plain values, containers and tensors."""

from typing import Any

from ..tensors import dtypes, tree
from ..tensors.tree import Placeholder, Record
from .pickles.writer import KEPT_DICTS, STANDARD_VALUES
from .torch.objects import ModuleState

_TORCH_CALLS = ("torch.Size", "torch.device")


class Portable:
    """`tree`, with what was `removed` from it and what `changed` its type, by path."""

    def __init__(self, root: Any, format: str) -> None:
        self.removed: dict[str, str] = {}
        self.changed: dict[str, str] = {}
        self._format, self._for_torch = format, format == "torch"
        self.tree = tree.rebuilt(root, self._node)

    def _node(self, path: tree.Path, node: Any) -> Any:
        """One node as it will be written, or REMOVE."""
        key = "/".join(path) or "."
        if isinstance(node, Placeholder):
            return self._placeholder(key, node)
        if not isinstance(node, dict):
            return node
        if isinstance(node, Record) and node.origin not in (*KEPT_DICTS, "builtins.dict"):
            plain = "its state dict" if isinstance(node, ModuleState) else "a dict"
            self.changed[key] = f"{node.origin} is now {plain}"
        result = Record(getattr(node, "origin", ""))
        for name, value in node.items():
            if isinstance(name, Placeholder):
                self.removed[f"{key}/{name}"] = f"an entry whose key is {name.name}"
            else:
                result[name] = value
        if isinstance(attributes := getattr(node, "attributes", None), dict):
            result.attributes = Portable(attributes, self._format).tree
        return result

    def _placeholder(self, key: str, node: Placeholder) -> Any:
        """A dtype, a size or a device has a plain form. Any other code is removed."""
        is_dtype = node.name.startswith("torch.") and node.name[6:] in dtypes.DTYPES
        if is_dtype and node.arguments is None:
            return node if self._for_torch else node.name[6:]
        is_plain = node.arguments is not None and not any(
            isinstance(value, Placeholder) for _, value in tree.leaves(node.arguments)
        )
        if is_plain and (
            node.name in STANDARD_VALUES or (self._for_torch and node.name in _TORCH_CALLS)
        ):
            return node
        if is_plain and node.name in _TORCH_CALLS and node.arguments:
            return (
                node.arguments[0]
                if node.name == "torch.Size"
                else ":".join(map(str, node.arguments))
            )
        self.removed[key] = node.name
        return tree.REMOVE
