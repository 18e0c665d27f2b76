"""`--select .`: the checkpoint's own nesting and plain values, around the planned tensors."""

from collections.abc import Mapping
from typing import Any

from ..checkpoint.weights import Weights
from ..common.errors import UsageError
from ..common.records import Json
from ..common.remarks import Code, Remark
from ..formats.portable import Portable
from ..planning.plan import Plan
from ..tensors import tree
from ..tensors.tensor import Tensor
from .account import Account
from .destination import Destination


def whole_tree(
    plan: Plan,
    planned: Mapping[str, Tensor],
    source: Weights,
    destination: Destination,
    account: Account,
) -> Any:
    """Return the checkpoint's nesting around the planned tensors, if the format can hold it."""
    root = source.selection.node
    if not destination.format.holds_tree:
        _report_lost_values(root, destination.format.name, account)
        return planned
    if isinstance(root, dict) and all(isinstance(value, Tensor) for value in root.values()):
        return planned
    mapped = {name for names in plan.models.values() for name in names.values()}
    is_renamed = any(v.sources != (n,) for n, v in plan.outputs.items() if n not in mapped)
    if destination.shard_bytes or is_renamed or not mapped <= plan.outputs.keys():
        raise UsageError(
            "--select . keeps the checkpoint's own nesting, so it cannot rename or shard.",
            "Select the model's weights to convert them.",
        )

    def with_planned_tensors(path: tree.Path, node: Any) -> Any:
        if path in plan.models:
            model = {inner_name: planned[name] for inner_name, name in plan.models[path].items()}
            return {**_without_nested_tensors(node), **model}
        if isinstance(node, Tensor):
            return planned.get(".".join(path) or "tensor", tree.REMOVE)
        return node

    portable = Portable(tree.rebuilt(root, with_planned_tensors), destination.format.name)
    for name in source.selection.others:
        del account.dropped[name]
    for key, what in portable.removed.items():
        account.dropped[key] = f"it names code ({what})"
    for key, change in portable.changed.items():
        account.remarks.append(Remark(Code.OUTPUT, f"{key}: {change}.", [key]))
    return portable.tree


def with_attributes_of(
    model: Weights, tensors: Mapping[str, Tensor], destination: Destination
) -> Mapping[str, Tensor]:
    """Return the tensors with the modules' versions of `model`, which MNASNet needs to load."""
    node, format = model.selection.node, destination.format.name
    is_alike = model.checkpoint.format == format and not destination.shard_bytes
    if not (is_alike and isinstance(node, tree.Record) and isinstance(node.attributes, dict)):
        return tensors
    record = tree.Record("collections.OrderedDict", tensors)
    record.attributes = Portable(node.attributes, format).tree
    return record


def _without_nested_tensors(node: Any) -> Json:
    """Return a node's children except those that hold tensors, which the plan names itself."""
    children = tree.children(node)
    return {key: v for key, v in children if not (tree.is_branch(v) and tree.tensors(v, key))}


def _report_lost_values(root: Any, format: str, account: Account) -> None:
    lost = [".".join(path) for path, value in tree.leaves(root) if not isinstance(value, Tensor)]
    if lost:
        account.dropped.update(dict.fromkeys(lost, f"{format} holds tensors only"))
        text = f"{format} holds tensors only: {len(lost)} other values are left out."
        account.remarks.append(Remark(Code.LEFT_OUT, text, lost))
