"""Types for data whose keys are not ours to fix, and ways to make a value that cannot change."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")

Config: TypeAlias = Mapping[str, Any]  # a model's or an optimizer's settings, as a file gives them
Json: TypeAlias = dict[str, Any]  # an object that is read from JSON, or will be written as that


def frozen(mapping: Mapping[Key, Item]) -> Mapping[Key, Item]:
    """A copy that cannot be changed."""
    return MappingProxyType(dict(mapping))


if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**settings):
        """Only type checkers read it."""
        return lambda marked: marked


@dataclass_transform(frozen_default=True)
class Frozen:
    """A frozen dataclass whose fields are given by position.

    `dataclass` takes a millisecond to make each class, which every start would pay many times.
    """

    field_types: ClassVar[Mapping[str, str]] = {}  # the annotations, in the order of the fields

    def __init_subclass__(cls) -> None:
        own = {name: kind for name, kind in cls.__annotations__.items() if "ClassVar" not in kind}
        cls.field_types = {**cls.field_types, **own}

    def __init__(self, *values: object) -> None:
        vars(self).update(zip(self.field_types, values))  # a default stays the class's attribute

    def field_values(self) -> dict[str, Any]:
        """By name."""
        return {name: getattr(self, name) for name in self.field_types}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.field_values() == self.field_values()

    def __hash__(self) -> int:
        return hash((type(self), *self.field_values().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.field_values().values()))})"
