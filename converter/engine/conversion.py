"""One conversion: open, select, plan, write."""

from __future__ import annotations

import os
import re
import time
from functools import partial
from typing import TYPE_CHECKING, Any

from ..core import tree
from ..core.blobs import files_held_open
from ..core.checkpoint import JOIN_THEM
from ..core.errors import MappingError, SourceError, UsageError
from ..core.options import Options
from ..core.stamps import present
from ..core.tensor import Tensor
from ..mapping.plan import Plan
from ..mapping.planner import make_plan
from ..mapping.subject import Target
from . import writing
from .companions import companions_of, is_adapter, naming_an_invalid_config
from .comparing import are_equal
from .destination import Destination
from .opened import Opened, open_masks, open_weights, reads_of
from .ownership import Rights
from .portable import Portable
from .staging import staged
from .streaming import Progress
from .summary import Conversion, summarise
from .templates import with_template

if TYPE_CHECKING:
    from ..mapping.by_template import Referee


def plan_for(source: Opened, target: Target, options: Options) -> Plan:
    checkpoint, selection = source
    if checkpoint.part and options.mapping != "none":
        raise SourceError(f"{checkpoint.label}: {checkpoint.part}.", JOIN_THEM)
    with naming_an_invalid_config(checkpoint):
        plan = make_plan(checkpoint, selection.tensors, target, options, open_masks(options.mask))
    plan.dropped.update(selection.others)
    plan.notes[:0] = source.notes
    plan.warnings += source.warnings(options.expect_commit)
    if not plan.outputs and (selection.tensors or options.select != "."):
        raise MappingError(
            f"{source.checkpoint.label}: every tensor is dropped, so there is nothing to write."
        )
    return plan


def check_equalities(plan: Plan, label: str) -> None:
    for first, second, is_read in plan.equalities:
        if are_equal(first.tensor, second.tensor):
            continue
        kept, dropped = first.sources[0], second.sources[0]
        if is_read:
            raise MappingError(
                f"{label}: the target keeps one tensor for '{kept}' and '{dropped}', but their "
                "values differ (they are not tied).",
                "Pick a layout that holds both, or --drop the one that the model does not use.",
            )
        plan.warnings.append(
            f"'{dropped}' differs from '{kept}', which the source's model reads and which is kept. "
            f"To keep the other, pass --drop {kept}"
        )


@files_held_open()
def convert(
    src: str,
    dst: str,
    options: Options,
    progress: Progress | None = None,
    referee: Referee | None = None,
    rights: Rights | None = None,
) -> Conversion:
    started = time.perf_counter()
    destination = Destination(dst, options, rights)
    source = open_weights(src, options.select)
    checkpoint = source.checkpoint
    target = with_template(destination.target, options, referee)
    template = target.template.checkpoint if target.template else None
    reads = checkpoint.reads  # it grows as the files beside the weights are looked for
    reads.update({**reads_of(options), **(template.reads if template else {})})
    if is_adapter(checkpoint):
        destination.name_as_adapter()
    destination.check(present(reads))
    replan = partial(plan_for, target=target, options=options)
    plan = replan(source)
    content = plan.tensors
    writing.check_dtypes(content, destination, plan.quantised)
    beside: dict[str, Any] = {}
    if options.with_optimizer or options.optimizer:
        from .resuming import carry_training

        content, beside = carry_training(source, plan, replan, target, destination, options)
    elif options.select == "." and destination.format.holds_tree:
        content = _whole_tree(source, plan, destination)
    elif options.select == ".":
        lost = [
            ".".join(path)
            for path, v in tree.leaves(source.selection.node)
            if not isinstance(v, Tensor)
        ]
        plan.dropped.update(dict.fromkeys(lost, f"{destination.format.name} holds tensors only"))
        plan.warnings += (
            [
                f"{destination.format.name} holds tensors only: {len(lost)} other values are left "
                "out."
            ]
            if lost
            else []
        )
    with naming_an_invalid_config(checkpoint):
        companions = companions_of(source, plan, destination, options)
    _warn_of_names(plan, destination)
    if not options.dry_run:
        check_equalities(plan, checkpoint.label)
        total = sum(value.tensor.nbytes for value in plan.outputs.values())
        with staged(destination, present(reads), total, progress) as output:
            output.convention, output.layer_names = plan.convention, plan.layer_names
            output.metadata = (
                checkpoint.metadata if plan.method not in ("conventions", "template") else {}
            )
            if template:
                output.structure = template.structure
            elif all(value.sources == (name,) for name, value in plan.outputs.items()):
                # An object graph names every tensor, so it holds only if none has gone.
                output.structure = (
                    checkpoint.structure
                    if len(plan.outputs) == len(source.selection.tensors)
                    else None
                )
            for name, blob in companions.items():
                output.file(f"{destination.entry}/{name}").blob(blob)
            writing.write(content, destination, output)
            for name, values in beside.items():
                writing.write(values, destination, other := output.beside(name))
                other.flush()
    return summarise(
        source,
        plan,
        destination,
        options,
        [*companions, *map(os.path.basename, beside)],
        time.perf_counter() - started,
    )


def _whole_tree(source: Opened, plan: Plan, destination: Destination) -> Any:
    """The source's own nesting and plain values, around the planned tensors."""
    root = source.selection.node
    if isinstance(root, dict) and all(isinstance(value, Tensor) for value in root.values()):
        return plan.tensors
    mapped = {name for names in plan.models.values() for name in names.values()}
    is_renamed = any(v.sources != (n,) for n, v in plan.outputs.items() if n not in mapped)
    if destination.shard_bytes or is_renamed or not mapped <= plan.outputs.keys():
        raise UsageError(
            "--select . keeps the checkpoint's own nesting, so it cannot rename or shard.",
            "Select the model's weights to convert them.",
        )
    planned = plan.tensors

    def replace(path: tree.Path, node: Any) -> Any:
        if path in plan.models:
            others = {
                k: v
                for k, v in tree.children(node)
                if not (tree.is_branch(v) and tree.tensors(v, k))
            }
            return {**others, **{own: planned[name] for own, name in plan.models[path].items()}}
        return (
            planned.get(".".join(path) or "tensor", tree.REMOVE)
            if isinstance(node, Tensor)
            else node
        )

    portable = Portable(tree.rebuilt(root, replace), destination.format.name == "torch")
    for name in source.selection.others:
        del plan.dropped[name]
    plan.dropped.update({key: f"it names code ({what})" for key, what in portable.removed.items()})
    plan.notes += [f"{key}: {change}." for key, change in portable.changed.items()]
    return portable.tree


def _warn_of_names(plan: Plan, destination: Destination) -> None:
    if destination.format.name == "mindspore" and not destination.name.endswith(".ckpt"):
        plan.warnings.append("MindSpore loads only files whose names end in .ckpt.")
    is_prefix = destination.format.name == "tensorflow" and not destination.is_folder
    state = os.path.join(destination.parent, "checkpoint")
    if is_prefix and os.path.isfile(state):
        with open(state, "rb") as file:
            latest = file.readline(4096).rstrip()
        if not re.search(rb'["/]%s"$' % re.escape(os.fsencode(destination.entry)), latest):
            plan.warnings.append(
                "The file `checkpoint` beside the output stays, and names another checkpoint as "
                "the latest. Load this one by its prefix."
            )
    if left := destination.left_beside():
        plan.warnings.append(
            f"{', '.join(left)} beside the output stay, and describe the model that it replaces. "
            "Name the folder as the output to replace them too."
        )
    if others := destination.shadowed_by():
        plan.warnings.append(
            f"The folder also holds {', '.join(others)}, which a loader may take instead."
        )
