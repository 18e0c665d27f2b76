"""Training state that belongs to no framework."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...common.records import Json
from ...common.remarks import Code, Remark
from ...tensors.tensor import Tensor

ONLY_THESE = "--with-optimizer carries the state of SGD, Adam and AdamW."


def as_number(value: Any) -> Any:
    """A tensor of one element as that number; anything else as it is."""
    return value.numpy().item() if isinstance(value, Tensor) and value.count == 1 else value


class Group(NamedTuple):
    """Weights that share their settings."""

    names: list[str]
    settings: Json  # lr, betas, eps, momentum and so on


class Schedule(NamedTuple):
    """Where a scheduler of the learning rate stands."""

    position: int
    rates: list[float]
    plateau: Json  # the counters of a scheduler that waits for one


@dataclass
class Training:
    """An optimizer's state, by the names of the weights."""

    slots: dict[str, dict[str, Tensor]] = field(default_factory=dict)  # by the weight's name
    steps: dict[str, int] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    schedule: Schedule | None = None
    plain: Json = field(default_factory=dict)  # the epoch, the best score
    keys: dict[str, str] = field(default_factory=dict)  # the source's keys for each part
    remarks: list[Remark] = field(default_factory=list)
    origin: str = ""  # the framework that saved it, as a message calls it
    usual_settings: str = ""  # a hint for the user, where its files hold no settings

    def lose(self, subject: str, text: str) -> None:
        """Record a part of the state that is not carried, so that training would go otherwise."""
        remedy = "Leave out --with-optimizer to convert the weights alone."
        self.remarks.append(Remark(Code.LOST_TRAINING_STATE, text, [subject], remedy))

    @property
    def slot_names(self) -> list[str]:
        """The kinds of slot that any weight has."""
        return list(dict.fromkeys(slot for slots in self.slots.values() for slot in slots))

    @property
    def is_adam(self) -> bool:
        """Otherwise it is SGD."""
        return "mean" in self.slot_names or any("betas" in group.settings for group in self.groups)
