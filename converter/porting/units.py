"""The unit of pairing, which both ways of porting extend with their own evidence."""

from abc import ABC, abstractmethod
from math import prod
from typing import TypeVar

from ..tensors.boxes import Shape


class BaseUnit(ABC):
    """Tensors that are paired together: a layer, a part of one, or a tensor that is in no layer."""

    @property
    @abstractmethod
    def shape(self) -> Shape:
        """The shape of the unit's weight."""

    @property
    def size(self) -> int:
        """The number of values in the unit's weight."""
        return prod(self.shape)


AnyUnit = TypeVar("AnyUnit", bound=BaseUnit)
