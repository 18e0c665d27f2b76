"""Training state as each framework's `load_state_dict` takes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...core.computed import Filled
from ...core.dtypes import FLOAT32
from ...core.errors import MappingError
from ...core.tensor import Tensor
from .state import POSITION, SLOTS, Group, Training

_ADAM = {"lr": None, "betas": None, "eps": 1e-8, "weight_decay": None, "amsgrad": False}
_SGD = {
    "lr": None,
    "momentum": None,
    "dampening": 0.0,
    "weight_decay": None,
    "nesterov": False,
    "maximize": False,
}
_ONEFLOWS_OWN = {"bias_correction1": 1.0, "bias_correction2": 1.0, "do_bias_correction": True}
_NOT_SETTINGS = (*_ONEFLOWS_OWN, "fused", "foreach", "capturable", "differentiable")


def _settings(training: Training, group: Group) -> dict[str, Any]:
    """Loading a state replaces the optimizer's own settings, so none may be made up."""
    settings: dict[str, Any] = dict(_ADAM if training.is_adam else _SGD)
    settings.update({"amsgrad": True} if "peak" in training.slot_names else {})
    settings.update({"momentum": 0.0} if not training.slots and not training.is_adam else {})
    settings.update((k, v) for k, v in group.settings.items() if k not in _NOT_SETTINGS)
    if missing := [name for name, value in settings.items() if value is None]:
        raise MappingError(
            f"Paddle's file does not hold the optimizer's {', '.join(missing)}, and the target's "
            "must.",
            f"Pass {' '.join(f'--set {name}=VALUE' for name in missing)}. Paddle's AdamW has "
            "weight_decay=0.01 by default.",
        )
    return settings


def numbered(training: Training, framework: str) -> dict[str, Any]:
    """For torch and OneFlow."""
    words = SLOTS[framework]
    state: dict[Any, Any] = {}
    groups, number = [], 0
    for group in training.groups:
        numbers = list(range(number, number := number + len(group.names)))
        for at, name in zip(numbers, group.names):
            entry: dict[str, Any] = {
                words[slot]: t for slot, t in training.slots.get(name, {}).items()
            }
            if entry and framework == "torch" and training.is_adam:
                entry["step"] = Filled(FLOAT32, (), training.steps[name])
            state.update({at: entry} if entry or framework == "oneflow" else {})
        settings = _settings(training, group)
        if framework == "oneflow":
            own = {**settings, **(_ONEFLOWS_OWN if training.is_adam else {}), "fused": False}
            settings = {"_options": own, "_enable_clip_grad": False}
        groups.append({**settings, "params": numbers})
    if framework == "oneflow":
        state["step"] = max(training.steps.values(), default=0)
        if len(set(training.steps.values())) > 1:
            training.warnings.append("OneFlow keeps one step count, so the largest is written.")
    return {"state": state, "param_groups": groups}


def for_paddle(
    training: Training, own_names: Mapping[str, str], weights: Mapping[str, Tensor]
) -> dict[str, Any]:
    """Paddle wants state for every parameter, so one that has none starts at zero."""
    state: dict[str, Any] = {}
    for group in training.groups:
        for name in group.names:
            own, slots = own_names[name], training.slots.get(name, {})
            for slot in training.slot_names:
                zeros = Filled(weights[name].dtype, weights[name].shape)
                state[f"{own}_{SLOTS['paddle'][slot]}_0"] = slots.get(slot, zeros)
            for number, beta in enumerate(group.settings.get("betas", ()), 1):
                power = beta ** (training.steps.get(name, 0) + 1)
                state[f"{own}_beta{number}_pow_acc_0"] = Filled(FLOAT32, (1,), power)
    if training.schedule:
        state["LR_Scheduler"] = scheduler(training, "paddle")
    return state


def scheduler(training: Training, framework: str) -> dict[str, Any]:
    """Its position only. The target's own scheduler keeps its kind and its settings."""
    assert training.schedule is not None
    position, rates, plateau = training.schedule
    rates = rates or [group.settings["lr"] for group in training.groups]
    waited = "num_bad_steps" if framework == "oneflow" else "num_bad_epochs"
    state = {waited if "num_bad" in key else key: value for key, value in plateau.items()}
    state[POSITION[framework]] = position
    if framework == "paddle":
        return {**state, "last_lr": rates[0]}
    return {
        **state,
        "_last_lr": rates,
        **({"_step_count": position + 1} if framework == "torch" else {}),
    }
