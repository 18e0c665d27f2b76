"""`--with-optimizer`: each of the optimizer's slots goes through the operations of its weight."""

import os
from collections.abc import Mapping
from dataclasses import replace

from ..checkpoint.opening import open_checkpoint
from ..checkpoint.weights import Weights
from ..common.errors import MappingError, UsageError
from ..common.records import Config, Json
from ..common.remarks import Code, Remark
from ..common.text import plural
from ..formats import known_formats
from ..formats.checkpoint import Checkpoint
from ..frameworks.training import numbering
from ..frameworks.training.dialect import Dialect, Placement, dialects
from ..frameworks.training.reading import optimizers_in, read_training
from ..frameworks.training.state import Group, Training
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..storage.output import Contents
from ..tensors.differences import are_equal
from ..tensors.operations import CASTS
from ..tensors.tensor import Tensor
from ..tensors.values import Value
from .account import Account
from .destination import Destination


def carry_training(
    plan: Plan,
    inputs: Inputs,
    destination: Destination,
    file: str | None,
    given: Config,
    account: Account,
) -> Contents:
    """Return the planned weights with their training state, which may be in `file`."""
    source, dialect = inputs.source, _dialect_for(destination, inputs.source)
    training = read_training(source, _files_apart(source, file), file, given)
    _complete_settings(training, inputs.template, given)
    moved = _moved(training, source, plan)
    carried = {*training.keys.values(), *training.plain}
    for name in [name for name in account.dropped if name.partition("/")[0] in carried]:
        del account.dropped[name]
    is_in_order = bool(inputs.template) or _keeps_order(plan)
    placement = Placement(
        plan.tensors, source.selection.key, is_in_order, inputs.template, destination.name,
        destination.path,
    )  # fmt: skip
    contents = dialect.write(moved, placement)
    account.remarks += [*moved.remarks, Remark(Code.TRAINING_STATE, _summary(moved))]
    return contents


def _dialect_for(destination: Destination, source: Weights) -> Dialect:
    dialect = dialects().get(destination.format.convention or "")
    is_one_file = destination.format.holds_tree and not destination.shard_bytes
    if dialect is None or not is_one_file or source.is_everything:
        *others, last = (known.title for known in reversed(list(dialects().values())))
        raise UsageError(
            f"--with-optimizer writes one model's state for {', '.join(others)} or {last}.",
            "Pick one of those formats, with no shards, and select one model.",
        )
    return dialect


def _files_apart(source: Weights, file: str | None) -> list[Checkpoint]:
    """Open the optimizer file that the user names, or those next to the source's weights."""
    checkpoint = source.checkpoint
    stem = os.path.splitext(next(iter(checkpoint.paths), ""))[0]
    usual = [
        stem + suffix for suffix in known_formats.by_name(checkpoint.format).files.of_optimizer
    ]
    paths = [file] if file else filter(os.path.isfile, usual)
    opened = [open_checkpoint(path)[0] for path in paths]
    for other in opened:
        checkpoint.reads.update(other.reads)
    return opened


def _complete_settings(training: Training, template: Weights | None, given: Config) -> None:
    """Fill in the settings from --set, the source, its scheduler, and then the template."""
    fresh: Json = {}
    if template:
        for saved in optimizers_in(template.checkpoint.tree):
            fresh = saved.dialect.saved_settings(saved.node) or fresh
    if training.schedule and training.schedule.rates:
        fresh["lr"] = training.schedule.rates[0]
    stated = {name: value for name, value in given.items() if "beta" not in name}
    for group in training.groups:
        group.settings.update({**fresh, **group.settings, **stated})


def _moved(training: Training, source: Weights, plan: Plan) -> Training:
    """Return the training state under the output's names, moved as its weights are."""
    owners = _owners(training, source.selection.tensors)
    _check_shapes(training, source.selection.tensors)
    _check_copies(training, owners, plan)
    groups = [Group([], group.settings) for group in training.groups]
    moved = replace(training, slots={}, steps={}, groups=groups)
    group_of = {name: at for at, group in enumerate(training.groups) for name in group.names}
    for name in numbering.parameters(plan.tensors):
        value = plan.outputs[name]
        source_owners = [owners[stored] for stored in value.sources]
        states = {(group_of.get(owner), training.steps.get(owner)) for owner in source_owners}
        is_computed = not all(operation.only_moves for operation in value.history)
        if len(states) > 1 or (
            is_computed and any(owner in training.slots for owner in source_owners)
        ):
            raise MappingError(
                f"'{name}' is made of {', '.join(value.sources)}, whose optimizer states cannot be "
                "merged.",
                "Keep them apart in the target's model (and pass --no-fold), or leave out "
                "--with-optimizer.",
            )
        group, steps = states.pop() if states else (len(groups) - 1, None)
        if group is not None:
            groups[group].names.append(name)
        if steps is not None:
            moved.steps[name] = steps
            slots = {stored: training.slots[owners[stored]] for stored in value.sources}
            if own_slots := _slots_of(value, slots):
                moved.slots[name] = own_slots
    return moved


def _owners(training: Training, tensors: Mapping[str, Tensor]) -> dict[str, str]:
    """Return the name by which the optimizer knows each tensor: a tied one's first name."""
    first = {tensors[name].identity: name for group in training.groups for name in group.names}
    return {name: first.get(tensor.identity, name) for name, tensor in tensors.items()}


def _check_shapes(training: Training, tensors: Mapping[str, Tensor]) -> None:
    for name, slots in training.slots.items():
        if any(slot.shape != tensors[name].shape for slot in slots.values()):
            raise MappingError(
                f"The optimizer's state for '{name}' has another shape: it is another model's."
            )


def _check_copies(training: Training, owners: Mapping[str, str], plan: Plan) -> None:
    """Raise if the output keeps one of two equal weights whose optimizer states differ."""
    used = {owners[stored] for value in plan.outputs.values() for stored in value.sources}
    for equality in plan.equalities:
        kept, copy = (owners[value.sources[0]] for value in (equality.first, equality.second))
        if copy in used or copy not in training.slots:
            continue
        kept_slots, copy_slots = training.slots.get(kept, {}), training.slots[copy]
        if not all(
            slot in kept_slots and are_equal(kept_slots[slot], copy_slots[slot])
            for slot in copy_slots
        ):
            raise MappingError(
                f"The optimizer's state for '{copy}' does not follow its weight: the mapping "
                "rests on tensors that are equal.",
                "Leave the copy out with --drop.",
            )


def _slots_of(value: Value, slots: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Apply a weight's operations to its optimizer slots, except for casts."""
    moved = {}
    for slot in slots[value.sources[0]]:
        if all(slot in held_slots for held_slots in slots.values()):
            held = {stored: held_slots[slot] for stored, held_slots in slots.items()}
            moved[slot] = value.replayed(held, without=CASTS)
    return moved


def _keeps_order(plan: Plan) -> bool:
    if plan.known:
        return plan.known.source.stores_like(plan.known.target)
    return plan.traits.keeps_tensors


def _summary(training: Training) -> str:
    kind = "Adam" if training.is_adam else "SGD"
    parts = [f"{kind}'s state for {plural(len(training.slots), 'tensor')}"]
    if training.schedule:
        parts.append(f"the scheduler at {training.schedule.position}")
    for key, value in list(training.plain.items())[:4]:
        # A text may be a secret.
        parts.append(key if isinstance(value, str) else f"{key} = {value!s:.20}")
    return f"Carried {', '.join(parts)}."
