"""Sends each of the optimizer's slots through the weights' own plan."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...core.computed import Cast
from ...core.errors import MappingError, UsageError
from ...core.options import Options
from ...core.text import plural
from ...mapping.plan import Plan
from ...mapping.settings import OPTIMIZER_SETTINGS, parse_value
from ...mapping.subject import Target
from ..destination import Destination
from ..opened import Opened
from . import numbering, writing
from .reading import optimizers_in, read_training
from .state import SLOTS, Group, Training


def carry_training(
    source: Opened,
    plan: Plan,
    replan: Callable[[Opened], Plan],
    target: Target,
    destination: Destination,
    options: Options,
) -> tuple[Any, dict[str, Any]]:
    """What DST holds, and what the files beside it do."""
    framework = destination.format.convention or ""
    if (
        framework not in SLOTS
        or not destination.format.holds_tree
        or destination.shard_bytes
        or options.select == "."
    ):
        raise UsageError(
            "--with-optimizer writes one model's state for torch, Paddle or OneFlow.",
            "Pick one of those formats, with no shards, and select one model.",
        )
    given = {
        name: parse_value(value)
        for name, value in options.pairs("set")
        if name in OPTIMIZER_SETTINGS
    }
    if wrong := [name for name, value in given.items() if isinstance(value, str)]:
        raise UsageError(f"--set {wrong[0]}={given[wrong[0]]}: it must be a number, true or false.")
    training = read_training(source, options.optimizer, given)
    _complete_settings(training, target, given)
    moved = _moved(training, source, plan, replan)
    for key in (*training.keys.values(), *training.plain):
        for name in [name for name in plan.dropped if name.partition("/")[0] == key]:
            del plan.dropped[name]
    result = (
        _for_paddle(moved, plan, target, destination)
        if framework == "paddle"
        else _nested(moved, plan, source, framework, bool(target.template) or _keeps_order(plan))
    )
    position = f", the scheduler at {moved.schedule.position}" if moved.schedule else ""
    plan.notes.append(
        f"Carried {'Adam' if moved.is_adam else 'SGD'}'s state for "
        f"{plural(len(moved.slots), 'tensor')}{position}"
        + "".join(f", {key} = {value!s:.20}" for key, value in list(moved.plain.items())[:4])
        + "."
    )
    plan.warnings += moved.warnings
    return result


def _complete_settings(training: Training, target: Target, given: dict[str, Any]) -> None:
    """From --set, then the source, its scheduler, and an optimizer saved with the template."""
    fresh: dict[str, Any] = {}
    for _, node in optimizers_in(target.template.checkpoint.tree) if target.template else ():
        for group in node.get("param_groups", ())[:1]:
            fresh = {
                k: v for k, v in group.get("_options", group).items() if not k.startswith("param")
            }
    if training.schedule and training.schedule.rates:
        fresh["lr"] = training.schedule.rates[0]
    for _, settings in training.groups:
        settings.update(
            {**fresh, **settings, **{k: v for k, v in given.items() if "beta" not in k}}
        )


def _moved(
    training: Training, source: Opened, plan: Plan, replan: Callable[[Opened], Plan]
) -> Training:
    """The same state under the output's names."""
    tensors = source.selection.tensors
    first = {tensors[name].identity: name for group in training.groups for name in group.names}
    owners = {name: first.get(tensor.identity, name) for name, tensor in tensors.items()}
    moved = replace(
        training, slots={}, steps={}, groups=[Group([], g.settings) for g in training.groups]
    )
    group_of = {name: at for at, group in enumerate(training.groups) for name in group.names}
    trained = []
    for name in numbering.parameters(plan.tensors):
        value = plan.outputs[name]
        own = [owners[stored] for stored in value.sources]
        states = {(group_of.get(n), training.steps.get(n)) for n in own}
        is_computed = any(op.startswith(("fold", "add", "cut", "pad")) for op in value.operations)
        if len(states) > 1 or (is_computed and any(n in training.slots for n in own)):
            raise MappingError(
                f"'{name}' is made of {', '.join(value.sources)}, whose optimizer states cannot be "
                "merged.",
                "Keep them apart in the target's model (and pass --no-fold), or leave out "
                "--with-optimizer.",
            )
        group, steps = states.pop() if states else (len(moved.groups) - 1, None)
        if group is not None:
            moved.groups[group].names.append(name)
        if steps is not None:
            moved.steps[name] = steps
            trained.append(name)
    for slot in training.slot_names:
        held = {
            name: training.slots.get(owners[name], {}).get(slot, t) for name, t in tensors.items()
        }
        if wrong := [name for name, tensor in held.items() if tensor.shape != tensors[name].shape]:
            raise MappingError(
                f"The optimizer's state for '{wrong[0]}' has another shape: it is another model's."
            )
        outputs = replan(source._replace(selection=source.selection._replace(tensors=held))).outputs
        for name in trained:
            if name not in outputs or outputs[name].sources != plan.outputs[name].sources:
                raise MappingError(
                    f"The optimizer's state for '{name}' does not follow its weight: the mapping "
                    "rests on tensors that are equal.",
                    "Leave the copy out with --drop.",
                )
            tensor = outputs[name].tensor  # moments keep their precision when the weights are cast
            if slot in training.slots[owners[outputs[name].sources[0]]]:
                moved.slots.setdefault(name, {})[slot] = (
                    tensor.inputs[0] if isinstance(tensor, Cast) else tensor
                )
    return moved


def _keeps_order(plan: Plan) -> bool:
    if plan.source and plan.target:
        return plan.source.stores_like(plan.target)
    return plan.method in ("same", "none")


def _nested(
    training: Training, plan: Plan, source: Opened, framework: str, is_in_order: bool
) -> tuple[Any, dict[str, Any]]:
    key = source.selection.key
    content = {
        **training.plain,
        "model" if key == "." or "/" in key else key: plan.tensors,
        training.keys["optimizer"]: writing.numbered(training, framework),
    }
    if training.schedule:
        content[training.keys["scheduler"]] = writing.scheduler(training, framework)
    if not is_in_order:
        training.warnings.append(
            "The optimizer's state goes by the order of the parameters, which only --like makes "
            "certain."
        )
    return content, {}


def _for_paddle(
    training: Training, plan: Plan, target: Target, destination: Destination
) -> tuple[Any, dict[str, Any]]:
    template = target.template
    own_names = (
        {n: template.checkpoint.own_names.get(t, n) for n, t in template.tensors.items()}
        if template
        else {}
    )
    if all(name == own for name, own in own_names.items()):
        raise UsageError(
            "Paddle finds optimizer state by names such as linear_0.w_0, which only the model "
            "knows.",
            "Pass --like with a state dict of it that paddle.save wrote.",
        )
    if destination.name.endswith((".pdopt", ".pdstates")):
        raise UsageError(
            f"{destination.path}: that name is the optimizer's.", "End it in .pdparams."
        )
    for _, settings in training.groups:
        if settings.get("dampening") or settings.get("maximize"):
            training.warnings.append("Paddle's optimizers have no dampening and no maximize.")
        shown = ("lr", "betas", "eps", "momentum", "nesterov", "weight_decay", "amsgrad")
        if stated := ", ".join(f"{key}={settings[key]}" for key in shown if key in settings):
            plan.notes.append(f"Paddle's file holds no settings. The source's were {stated}.")
    stem = os.path.splitext(destination.name)[0]
    beside = {f"{stem}.pdopt": writing.for_paddle(training, own_names, plan.tensors)}
    return plan.tensors, beside | ({f"{stem}.pdstates": training.plain} if training.plain else {})
