"""Paddle's optimizer state."""

from __future__ import annotations

import math
import os
import re
import struct
from collections.abc import Mapping
from typing import Any

from ...checkpoint.weights import Weights
from ...common.errors import MappingError, UsageError
from ...common.records import Config, Json
from ...common.remarks import Code, Remark
from ...storage.output import Contents
from ...tensors.computed import Filled
from ...tensors.dtypes import FLOAT32
from ...tensors.tensor import Tensor
from ..training import numbering
from ..training.dialect import Dialect, Placement
from ..training.state import ONLY_THESE, Group, Training, as_number

_SLOT = re.compile(
    r"(.+?\.[a-z]+_\d+|.+)(?:_fp32_master_\d+)?_(velocity|moment1|moment2|moment2_max|beta[12]_pow_acc)_\d+"
)
_SETTLED_STEPS = 100_000  # by then Adam's corrections are 1, and Paddle's powers have underflowed
_SHOWN = ("lr", "betas", "eps", "momentum", "nesterov", "weight_decay", "amsgrad")


class PaddleDialect(Dialect):
    """A file of its own holds each slot under its parameter's own name, and holds no settings."""

    title = "Paddle"
    slots = {"velocity": "velocity", "mean": "moment1", "square": "moment2", "peak": "moment2_max"}
    scheduler_key = "LR_Scheduler"

    def recognises(self, node: Mapping[Any, Any]) -> bool:
        keys = [key for key in node if isinstance(key, str)]
        return self.scheduler_key in node or any(map(_SLOT.fullmatch, keys))

    def read(self, node: Mapping[Any, Any], source: Weights, given: Config) -> Training:
        tensors, label = source.selection.tensors, source.checkpoint.label
        by_parameter = _by_parameter(node, label)
        own_names = {name: source.checkpoint.own_names.get(t, "") for name, t in tensors.items()}
        if strays := by_parameter.keys() - own_names.values():
            raise MappingError(
                f"{label}: the optimizer holds state for {min(strays)}, which is no parameter of "
                "this model.",
                "Save the model and its optimizer in the same run, with paddle.save.",
            )
        training = Training(groups=[Group(numbering.parameters(tensors), {})], origin=self.title)
        training.usual_settings = "Paddle's AdamW has weight_decay=0.01 by default."
        betas, meanings = (given.get("beta1", 0.9), given.get("beta2", 0.999)), self.meanings
        for name, stored_name in own_names.items():
            if not (state := by_parameter.get(stored_name)):
                continue
            training.slots[name] = {meanings[w]: t for w, t in state.items() if w in meanings}
            training.steps[name] = 0
            if "moment1" in state:
                powers = [as_number(state[f"beta{number}_pow_acc"]) for number in (1, 2)]
                training.steps[name] = _steps(powers, betas, label)
                training.groups[0].settings["betas"] = betas
        if "master_weights" in node:
            training.lose("master_weights", "Paddle's float32 master weights are left out.")
        return training

    def write(self, training: Training, placement: Placement) -> Contents:
        own_names = _own_names(placement.template)
        if placement.name.endswith((".pdopt", ".pdstates")):
            raise UsageError(
                f"{placement.label}: that name is the optimizer's.", "End it in .pdparams."
            )
        for _, settings in training.groups:
            for name in filter(settings.get, ("dampening", "maximize")):
                training.lose(name, f"Paddle's optimizers have no {name}.")
            if stated := ", ".join(f"{key}={settings[key]}" for key in _SHOWN if key in settings):
                text = f"Paddle's file holds no settings. The source's were {stated}."
                training.remarks.append(Remark(Code.TRAINING_STATE, text))
        stem = os.path.splitext(placement.name)[0]
        beside = {f"{stem}.pdopt": self._state(training, own_names, placement.weights)}
        if training.plain:
            beside[f"{stem}.pdstates"] = training.plain
        return Contents(placement.weights, beside)

    def _state(
        self, training: Training, own_names: Mapping[str, str], weights: Mapping[str, Tensor]
    ) -> Json:
        """Paddle wants state for every parameter, so one that has none starts at zero."""
        state: Json = {}
        slot_names = training.slot_names
        for group in training.groups:
            for name in group.names:
                stored_name, slots = own_names[name], training.slots.get(name, {})
                for slot in slot_names:
                    zeros = Filled(weights[name].dtype, weights[name].shape)
                    state[f"{stored_name}_{self.slots[slot]}_0"] = slots.get(slot, zeros)
                for number, beta in enumerate(group.settings.get("betas", ()), 1):
                    power = beta ** (training.steps.get(name, 0) + 1)
                    state[f"{stored_name}_beta{number}_pow_acc_0"] = Filled(FLOAT32, (1,), power)
        if training.schedule:
            counters, rates = self.position(training, training.schedule)
            state[self.scheduler_key] = {**counters, "last_lr": rates[0]}
        return state


def _by_parameter(node: Mapping[Any, Any], label: str) -> dict[str, dict[str, Tensor]]:
    """The slots of each parameter, by its own name."""
    found: dict[str, dict[str, Tensor]] = {}
    for key, value in node.items():
        if isinstance(value, Tensor) and value.count:
            if not (match := _SLOT.fullmatch(key)):
                problem = f"{label}: its optimizer is of another kind ({key})."
                raise MappingError(problem, ONLY_THESE)
            found.setdefault(match[1], {})[match[2]] = value
    return found


def _own_names(template: Weights | None) -> dict[str, str]:
    """The parameter's own name behind each of the template's."""
    names = {}
    if template:
        stored_names = template.checkpoint.own_names
        names = {name: stored_names.get(t, name) for name, t in template.selection.tensors.items()}
    if all(name == own_name for name, own_name in names.items()):
        raise UsageError(
            "Paddle finds optimizer state by names such as linear_0.w_0, which only the model "
            "knows.",
            "Pass --like with a state dict of it that paddle.save wrote.",
        )
    return names


def _steps(powers: list[float], betas: tuple[float, float], label: str) -> int:
    """Paddle counts no steps. It keeps each beta to the power of one more than their number."""
    counts = [
        math.log(power) / math.log(struct.unpack("f", struct.pack("f", beta))[0])
        for power, beta in zip(powers, betas)
        if 1e-36 < power < 1 and 0 < beta < 1
    ]
    if any(abs(count - round(counts[0])) > 0.01 + 1e-3 * count for count in counts):
        raise MappingError(
            f"{label}: Paddle's file does not hold Adam's betas, and its state does not fit "
            f"{betas[0]} and {betas[1]}.",
            "Pass --set beta1=VALUE --set beta2=VALUE.",
        )
    return round(counts[0]) - 1 if counts else _SETTLED_STEPS


DIALECT = PaddleDialect()
