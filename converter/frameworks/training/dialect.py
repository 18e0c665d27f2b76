"""How one framework saves an optimizer. Each has its dialect in its folder's `optimizer.py`."""

import importlib
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from ...checkpoint.weights import Weights
from ...common.records import Config, Json
from ...storage.output import Contents
from ...tensors.tensor import Tensor
from ..environments import frameworks_with
from .state import Schedule, Training


class Placement(NamedTuple):
    """The output that training state is to go with."""

    weights: Mapping[str, Tensor]
    key: str  # under which the source held its weights
    is_in_order: bool  # the weights are listed as the target's model declares them
    template: Weights | None
    name: str  # of the weights' file
    label: str


class Dialect:
    """A dialect fills in the methods that raise NotImplementedError."""

    title: str
    # Its words for the slots `velocity`, `mean`, `square` and `peak`.
    slots: Mapping[str, str]
    position_key = "last_epoch"  # of a scheduler
    waited_key = "num_bad_epochs"  # of a scheduler that waits for a plateau
    scheduler_key = ""  # under which the optimizer's own state holds the scheduler's
    is_fallback = False  # it recognises other dialects' states too, so it is asked last

    def recognises(self, node: Mapping[Any, Any]) -> bool:
        """Whether a dict of a checkpoint is an optimizer's state in this dialect."""
        raise NotImplementedError

    def read(self, node: Mapping[Any, Any], source: Weights, given: Config) -> Training:
        """The state under the names of the source's weights. `given` is from --set."""
        raise NotImplementedError

    def saved_settings(self, node: Mapping[Any, Any]) -> Json:
        """The settings of a fresh optimizer that was saved with a template."""
        return {}

    def write(self, training: Training, placement: Placement) -> Contents:
        """The weights and the state, as the framework's loaders take them."""
        raise NotImplementedError

    @property
    def meanings(self) -> dict[str, str]:
        """The slot behind each of its words."""
        return {word: slot for slot, word in self.slots.items()}

    def position(self, training: Training, schedule: Schedule) -> tuple[Json, list[float]]:
        """A scheduler's counters, and its rates. The target's keeps its kind and its settings."""
        counters = {
            self.waited_key if "num_bad" in key else key: value
            for key, value in schedule.plateau.items()
        }
        counters[self.position_key] = schedule.position
        return counters, schedule.rates or [group.settings["lr"] for group in training.groups]


@cache
def dialects() -> Mapping[str, Dialect]:
    """By framework, in the order in which they are asked."""
    package = __name__.rsplit(".", 2)[0]
    found: dict[str, Dialect] = {
        framework: importlib.import_module(f"{package}.{framework}.optimizer").DIALECT
        for framework in frameworks_with("optimizer.py")
    }
    return dict(sorted(found.items(), key=lambda entry: entry[1].is_fallback))
