"""Tries a checkpoint's names, in each of their spellings, against the registry's layouts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...common.names import unwrapped
from ...formats.checkpoint import Checkpoint
from ...registry.index import Registry
from ...registry.layouts import Layout
from ...tensors.values import Value, renamed
from .match import Evidence, Match
from .recognition import recognise

_MOST_PREFIXES = 3  # levels of a user's own wrapper around a known model


class Recognised(NamedTuple):
    """The best matches, which cannot be told apart, and the prefix that had to go to find them."""

    matches: list[Match]
    outer_prefix: str = ""


class Recogniser:
    """For one checkpoint. With an `architecture`, only that is tried, and it is insisted on."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        evidence: Evidence,
        registry: Registry,
        architecture: str | None,
    ) -> None:
        self._checkpoint, self._evidence = checkpoint, evidence
        self._registry, self._architecture = registry, architecture
        self.near_misses: list[str] = []  # why architectures that it resembles were ruled out

    def find(self, values: dict[str, Value], under_any_prefix: bool) -> Recognised:
        """What the values are, if the registry knows."""
        if not values:
            return Recognised([])
        spellings = self._spellings(values)
        most = _MOST_PREFIXES if under_any_prefix else 0
        if not self._architecture:
            names = [name for own in spellings for name in unwrapped(list(own))]
            # Many families have Llama's names. A config that fits spares a look at them all.
            if isinstance(named := self._evidence.config.get("model_type"), str):
                found = self._among(self._registry.candidates(names, named), spellings, most)
                if found.matches and found.matches[0].config:
                    return found
            return self._among(self._registry.candidates(names), spellings, most)
        layouts = self._registry.layouts(self._architecture)
        if (found := self._among(layouts, spellings, most)).matches:
            return found
        bare = renamed(values, unwrapped(list(values)))
        return Recognised(recognise(bare, layouts, self._evidence, [], insist=True)[:1])

    def _among(
        self, layouts: list[Layout], spellings: list[dict[str, Value]], most_prefixes: int
    ) -> Recognised:
        for spelling in spellings if layouts else ():
            for bare, outer in _below_prefixes(spelling, most_prefixes):
                if found := recognise(bare, layouts, self._evidence, self.near_misses):
                    return Recognised(found, outer)
        return Recognised([])

    def _spellings(self, values: dict[str, Value]) -> list[dict[str, Value]]:
        """As given; and where the format has readable names too, under those and as stored."""
        readable = self._checkpoint.readable_names
        if not readable:
            return [values]
        spellings = [
            values,
            renamed(values, [readable.get(name, name) for name in values]),
            renamed(values, [value.sources[0] for value in values.values()]),
        ]
        return list({tuple(spelling): spelling for spelling in spellings}.values())


def _below_prefixes(values: dict[str, Value], most: int) -> Iterator[tuple[dict[str, Value], str]]:
    """The values without their wrappers, and then without each further level that all share."""
    bare, outer = renamed(values, unwrapped(list(values))), ""
    yield bare, outer
    for _ in range(most):
        level = next(iter(bare)).partition(".")[0] + "."
        if not all(name.startswith(level) for name in bare):
            return
        bare = renamed(bare, unwrapped([name.removeprefix(level) for name in bare]))
        outer += level
        yield bare, outer
