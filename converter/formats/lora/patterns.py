"""PEFT's `rank_pattern` and `alpha_pattern`: regular expressions for the end of a layer's name."""

import re
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from ...common.errors import SourceError

_Value = TypeVar("_Value")
_NAME = re.compile(r"\^?((?:[\w-]|\\?\.)+)\$?")  # its only operator is the dot


class LayerPatterns(Generic[_Value]):
    """Gives a layer the value of the first pattern that it matches.

    A config may name each of thousands of layers, so patterns that are names are looked up.
    """

    def __init__(self, patterns: Mapping[str, _Value] | None) -> None:
        self._patterns = list((patterns or {}).items())
        self._by_name: dict[str, list[int]] = {}  # places in the list
        self._dots: dict[int, set[frozenset[int]]] = {}  # where names of each length have theirs
        self._expressions: list[int] = []
        self._compiled: dict[str, re.Pattern[str]] = {}
        for at, (pattern, _) in enumerate(self._patterns):
            if found := _NAME.fullmatch(pattern):
                name = found[1].replace("\\", "")
                self._by_name.setdefault(name, []).append(at)
                dots = frozenset(place for place, letter in enumerate(name) if letter == ".")
                self._dots.setdefault(len(name), set()).add(dots)
            else:
                self._expressions.append(at)

    def get(self, layer: str, usual: _Value | None, label: str) -> _Value | None:
        """`usual` is for a layer that matches none. `label` names the config in an error."""
        for at in sorted({*self._expressions, *self._likely(layer)}):
            pattern, value = self._patterns[at]
            if self._expression(pattern, label).fullmatch(layer):
                return value
        return usual

    def _expression(self, pattern: str, label: str) -> re.Pattern[str]:
        if pattern not in self._compiled:  # re's own cache is too small
            try:
                self._compiled[pattern] = re.compile(rf"(.*\.)?({pattern})")
            except re.error as error:
                problem = f"{label}: its pattern '{pattern}' is invalid ({error})."
                raise SourceError(problem) from None
        return self._compiled[pattern]

    def _likely(self, layer: str) -> Iterator[int]:
        """Yield the names that the layer's last levels spell, if a dot stands for any letter."""
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", layer))):
            ending = layer[start:]
            for dots in self._dots.get(len(ending), ()):
                name = "".join("." if at in dots else letter for at, letter in enumerate(ending))
                yield from self._by_name.get(name, ())
