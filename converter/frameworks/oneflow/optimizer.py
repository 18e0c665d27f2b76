"""OneFlow's optimizer state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...common.records import Config, Json
from ...tensors import tree
from ..training.numbered import NumberedDialect
from ..training.state import Training

_ADAMS_OWN = {"bias_correction1": 1.0, "bias_correction2": 1.0, "do_bias_correction": True}


class OneFlowDialect(NumberedDialect):
    """A group's settings lie under `_options`, and there is one step count for all."""

    title = "OneFlow"
    slots = {"velocity": "momentum_buf", "mean": "exp_avg", "square": "exp_avg_sq",
             "peak": "max_exp_avg_sq"}  # fmt: skip
    position_key = "last_step"
    waited_key = "num_bad_steps"

    def recognises(self, node: Mapping[Any, Any]) -> bool:
        groups = tree.children(node.get("param_groups"))
        return any(isinstance(group, dict) and "_options" in group for _, group in groups)

    def settings_of(self, group: Config) -> Json:
        options = group.get("_options", group)
        return {key: value for key, value in options.items() if key not in _ADAMS_OWN}

    def saved_group(self, training: Training, settings: Json) -> Json:
        defaults = _ADAMS_OWN if training.is_adam else {}
        return {"_options": {**settings, **defaults, "fused": False}, "_enable_clip_grad": False}

    def saved_state(self, training: Training, entries: dict[int, Json]) -> dict[Any, Any]:
        if len(set(training.steps.values())) > 1:
            training.lose("step", "OneFlow keeps one step count, so the largest is written.")
        state: dict[Any, Any] = dict(entries)
        state["step"] = max(training.steps.values(), default=0)
        return state


DIALECT = OneFlowDialect()
