"""The name patterns of all mapping files.

A slot stands for a number: `{i}`, `{i+1}`, `{i*2+1}`, or Keras's `{_i}` for "", "_1" and "_2". In a
rules file, `*` also stands for any text.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Generic, TypeAlias, TypeVar

from ..common.names import NUMBER, outlines

Index: TypeAlias = tuple[tuple[str, int], ...]  # (slot, number), sorted by slot
_Places: TypeAlias = tuple[tuple[str, int, int] | None, ...]  # each number's slot, step and offset
T = TypeVar("T")

SLOT = re.compile(r"\{(_?)([a-z])(?:\*([1-9]))?(?:\+(\d+))?\}")
_WILDCARD = re.compile(r"(\*|\{[a-z]\})")


@lru_cache(maxsize=4096)
def slots(pattern: str) -> tuple[str, ...]:
    """The letters of a pattern's slots, sorted."""
    return tuple(sorted({match[2] for match in SLOT.finditer(pattern)}))


@lru_cache(maxsize=4096)
def _parsed(pattern: str) -> tuple[str, list[tuple[str, str, int, int, str]]]:
    """The text before the first slot; and each slot's mark, letter, step, offset and next text."""
    first, *rest = SLOT.split(pattern)
    parts = zip(*[iter(rest)] * 5)
    return first, [(m, at, int(step or 1), int(add or 0), text) for m, at, step, add, text in parts]


def render(pattern: str, index: Index) -> str:
    """The name that a pattern has for these numbers."""
    if "{" not in pattern:
        return pattern
    numbers = dict(index)
    name, parts = _parsed(pattern)
    for mark, letter, step, offset, text in parts:
        number = numbers[letter] * step + offset
        name += f"{mark}{number}{text}" if number or not mark else text
    return name


# A layout's variants share most patterns, and all of them meet the same names.


@lru_cache(maxsize=4096)
def _shapes(pattern: str) -> list[tuple[str, _Places]]:
    found = []
    for spelled in dict.fromkeys([pattern, re.sub(r"\{_[a-z]\}", "", pattern)]):
        numbers = re.finditer(f"{SLOT.pattern}|{NUMBER.pattern}", spelled)
        places = tuple((m[2], int(m[3] or 1), int(m[4] or 0)) if m[2] else None for m in numbers)
        found.append((NUMBER.sub("#", SLOT.sub(r"\1#", spelled)), places))
    return found


@lru_cache(maxsize=4096)
def _masked(name: str) -> tuple[str, tuple[str, ...]]:
    parts = NUMBER.split(name)
    return "#".join(parts[::2]), tuple(parts[1::2])


@lru_cache(maxsize=4096)
def _index(pattern: str, places: _Places, digits: tuple[str, ...], name: str) -> Index | None:
    numbers = dict.fromkeys(slots(pattern), 0)
    for place, number in zip(places, digits):
        if place:
            slot, step, offset = place
            numbers[slot] = (int(number) - offset) // step
    index = tuple(numbers.items())
    fits = min(numbers.values(), default=0) >= 0 and render(pattern, index) == name
    return index if fits else None


def mask_of(name: str) -> str:
    """Return the name with `#` in place of each number."""
    return _masked(name)[0]


def wildcards(pattern: str) -> list[str]:
    """Return a pattern's stars and slots, in order."""
    return _WILDCARD.findall(pattern)


@lru_cache(maxsize=4096)
def _regex(pattern: str) -> re.Pattern[str]:
    pieces = _WILDCARD.split(pattern)
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = ["(.*?)" if piece == "*" else r"(\d+)" for piece in pieces[1::2]]
    return re.compile("".join(pieces), re.DOTALL)


def rewritten(name: str, pattern: str, replacement: str) -> str | None:
    """Return `replacement` filled with what `pattern` matches in a name, or None if it does not."""
    if not (match := _regex(pattern).fullmatch(name)):
        return None
    found = list(zip(wildcards(pattern), match.groups()))
    stars = (text for wildcard, text in found if wildcard == "*")
    return _WILDCARD.sub(lambda m: next(stars) if m[0] == "*" else dict(found)[m[0]], replacement)


def masks_of(names: Iterable[str]) -> set[str]:
    """The names with their numbers masked. A model has few of those, however deep it is."""
    return {_masked(name)[0] for name in set(outlines(list(names)))}


class Table(Generic[T]):
    """Finds the patterns that a name fits with one lookup, by masking its numbers."""

    def __init__(self) -> None:
        self._entries: dict[str, list[tuple[str, _Places, T]]] = {}

    def add(self, pattern: str, value: T) -> None:
        """Let `find` give `value` for the names that fit `pattern`."""
        for masked, places in _shapes(pattern):
            self._entries.setdefault(masked, []).append((pattern, places, value))

    @property
    def masks(self) -> list[str]:
        """The masks of all the names that may fit a pattern."""
        return list(self._entries)

    def candidates(self, masks: Iterable[str]) -> Iterator[T]:
        """The values that names with these masks may find, whatever their numbers are."""
        for masked in masks:
            for _, _, value in self._entries.get(masked, ()):
                yield value

    def may_find(self, name: str) -> bool:
        """Whether some name that differs from this one only in its numbers fits a pattern."""
        return _masked(name)[0] in self._entries

    def find(self, name: str) -> Iterator[tuple[T, Index]]:
        """The value of each pattern that fits, with the numbers in its slots."""
        masked, digits = _masked(name)
        for pattern, places, value in self._entries.get(masked, ()):
            if (index := _index(pattern, places, digits, name)) is not None:
                yield value, index
