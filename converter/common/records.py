"""Types for data whose keys are not ours to fix, and ways to make a value that cannot change."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")

Config: TypeAlias = Mapping[str, Any]  # a model's or an optimizer's settings, as a file gives them
Json: TypeAlias = dict[str, Any]  # an object that is read from JSON, or will be written as that


def frozen(mapping: Mapping[Key, Item]) -> Mapping[Key, Item]:
    """A copy that cannot be changed."""
    return MappingProxyType(dict(mapping))
