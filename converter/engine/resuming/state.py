"""Training state that belongs to no framework, and each framework's words for it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core.tensor import Tensor

SLOTS = {
    "torch": {
        "velocity": "momentum_buffer",
        "mean": "exp_avg",
        "square": "exp_avg_sq",
        "peak": "max_exp_avg_sq",
    },
    "oneflow": {
        "velocity": "momentum_buf",
        "mean": "exp_avg",
        "square": "exp_avg_sq",
        "peak": "max_exp_avg_sq",
    },
    "paddle": {
        "velocity": "velocity",
        "mean": "moment1",
        "square": "moment2",
        "peak": "moment2_max",
    },
}
POSITION = {"torch": "last_epoch", "oneflow": "last_step", "paddle": "last_epoch"}


class Group(NamedTuple):
    names: list[str]
    settings: dict[str, Any]  # in torch's words


class Schedule(NamedTuple):
    position: int
    rates: list[float]
    plateau: dict[str, Any]  # the counters of a scheduler that waits for one


@dataclass
class Training:
    slots: dict[str, dict[str, Tensor]] = field(default_factory=dict)  # by the weight's name
    steps: dict[str, int] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    schedule: Schedule | None = None
    plain: dict[str, Any] = field(default_factory=dict)  # the epoch, the best score
    keys: dict[str, str] = field(default_factory=dict)  # the source's keys for each part
    warnings: list[str] = field(default_factory=list)

    @property
    def slot_names(self) -> list[str]:
        return list(dict.fromkeys(slot for slots in self.slots.values() for slot in slots))

    @property
    def is_adam(self) -> bool:
        return "mean" in self.slot_names or any("betas" in group.settings for group in self.groups)
