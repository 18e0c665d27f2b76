"""torch's optimizer state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...common.records import Json
from ...tensors.computed import Filled
from ...tensors.dtypes import FLOAT32
from ..training.numbered import NumberedDialect
from ..training.state import Schedule, Training


class TorchDialect(NumberedDialect):
    """Adam keeps a step count with each parameter, as a tensor."""

    title = "torch"
    slots = {"velocity": "momentum_buffer", "mean": "exp_avg", "square": "exp_avg_sq",
             "peak": "max_exp_avg_sq"}  # fmt: skip
    is_fallback = True

    def recognises(self, node: Mapping[Any, Any]) -> bool:
        return "param_groups" in node

    def saved_state(self, training: Training, entries: dict[int, Json]) -> dict[Any, Any]:
        names = [name for group in training.groups for name in group.names]
        state = {number: entry for number, entry in entries.items() if entry}
        if training.is_adam:
            for number, entry in state.items():
                entry["step"] = Filled(FLOAT32, (), training.steps[names[number]])
        return state

    def saved_scheduler(self, training: Training, schedule: Schedule) -> Json:
        return {**super().saved_scheduler(training, schedule), "_step_count": schedule.position + 1}


DIALECT = TorchDialect()
