"""Names with numbered slots: `{i}`, `{i+1}`, and `{_i}`, which is "", "_1", "_2" as in Keras."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Generic, TypeAlias, TypeVar

from ..core.names import NUMBER

Index: TypeAlias = tuple[tuple[str, int], ...]  # (slot, number), sorted by slot
T = TypeVar("T")

SLOT = re.compile(r"\{(_?)([a-z])(?:\+(\d+))?\}")


@lru_cache(maxsize=4096)
def slots(pattern: str) -> tuple[str, ...]:
    return tuple(sorted({match[2] for match in SLOT.finditer(pattern)}))


def render(pattern: str, index: Index) -> str:
    if "{" not in pattern:
        return pattern
    numbers = dict(index)

    def fill(match: re.Match[str]) -> str:
        number = numbers[match[2]] + int(match[3] or 0)
        return f"{match[1]}{number}" if number or not match[1] else ""

    return SLOT.sub(fill, pattern)


class Table(Generic[T]):
    """Finds the patterns that a name fits with one lookup, by masking its numbers."""

    def __init__(self) -> None:
        self._entries: dict[str, list[tuple[str, list[tuple[str, int] | None], T]]] = {}

    def add(self, pattern: str, value: T) -> None:
        for spelled in dict.fromkeys([pattern, re.sub(r"\{_[a-z]\}", "", pattern)]):
            places: list[tuple[str, int] | None] = []
            for match in re.finditer(f"{SLOT.pattern}|{NUMBER.pattern}", spelled):
                places.append((match[2], int(match[3] or 0)) if match[2] else None)
            masked = NUMBER.sub("#", SLOT.sub(r"\1#", spelled))
            self._entries.setdefault(masked, []).append((pattern, places, value))

    def find(self, name: str) -> Iterator[tuple[T, Index]]:
        for pattern, places, value in self._entries.get(NUMBER.sub("#", name), ()):
            numbers = dict.fromkeys(slots(pattern), 0)
            for place, digits in zip(places, NUMBER.findall(name)):
                if place:
                    numbers[place[0]] = int(digits) - place[1]
            index = tuple(numbers.items())
            if min(numbers.values(), default=0) >= 0 and render(pattern, index) == name:
                yield value, index
