"""Scores the evidence for pairing each source with each target, among units whose shapes fit."""

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from ...common.lazy import Array
from ...registry import words
from .units import NamedUnit

# A word that as many layers have in one model as in the other outweighs order. A weaker sign that
# contradicts order raises a question.
STRONG, WEAK, FAINT = 1.0, 0.3, 0.1


class Context:
    """What the classes that are already paired say about the rest."""

    def __init__(self, sources: list[NamedUnit], targets: list[NamedUnit]) -> None:
        self._below: list[dict[str, set[int]]] = [{}, {}]  # the sure pairs under each parent
        self._pair_of: dict[NamedUnit, int] = {}
        self._before = {
            unit: earlier
            for units in (sources, targets)
            for earlier, unit in itertools.pairwise(units)
            if unit.is_placed and unit.is_norm and not earlier.is_norm
        }

    def add(self, source: NamedUnit, target: NamedUnit, is_sure: bool) -> None:
        """Note a pair. Only a sure one says that its parents are the same block."""
        number = self._pair_of[source] = self._pair_of[target] = len(self._pair_of)
        if is_sure:
            for below, unit in zip(self._below, (source, target)):
                for parent in _parents(unit):
                    below.setdefault(parent, set()).add(number)

    def parents(self, units: Sequence[NamedUnit], side: int) -> list[set[Hashable]]:
        """Return a key for each unit's parents. Parents that hold the same pairs share one."""
        below = self._below[side]
        keys = {
            p: frozenset(below[p]) for p in {p for u in units for p in _parents(u)} & below.keys()
        }
        return [{keys[p] for p in _parents(unit) if p in keys} for unit in units]

    def predecessors(self, units: Sequence[NamedUnit]) -> list[set[Hashable]]:
        """Return, for each norm, the pair of the layer before it, if every norm has one."""
        found = [self._pair_of.get(self._before.get(unit, unit)) for unit in units]
        return [set() if None in found else {number} for number in found]


def _parents(unit: NamedUnit) -> list[str]:
    return [unit.label[: match.start()] for match in re.finditer(r"[./]", unit.label)]


def likeness(sources: list[NamedUnit], targets: list[NamedUnit], context: Context) -> Array:
    """Score how alike the names and neighbours of each source and each target are."""
    sides = (sources, targets)
    common = words.vocabulary()["common"]
    plain = _abbreviations_spelled([[set(unit.name.words) for unit in side] for side in sides])
    total = _shared([[found.difference(common) for found in side] for side in plain], STRONG, WEAK)
    total += _shared([[found.intersection(common) for found in side] for side in plain], FAINT, 0)
    total += _shared(_comparable_numbers(sources, targets), STRONG, 0)
    total += _shared([context.parents(side, at) for at, side in enumerate(sides)], STRONG, 0)
    total += _shared([context.predecessors(side) for side in sides], WEAK, 0)
    if any("depthwise" in unit.kind for unit in (*sources, *targets)):
        total += _shared([_depthwise(side) for side in sides], STRONG, 0)
    for spell in (
        lambda unit: unit.name.tokens,
        lambda unit: words.parse(words.levels(unit.label)[-1]).family,
    ):
        spelled = [[spell(unit) for unit in side] for side in sides]
        if Counter(spelled[0]) == Counter(spelled[1]):  # the very same names, in any order
            total += _shared([[{name} for name in side] for side in spelled], STRONG, 0)
    return total


def _depthwise(units: list[NamedUnit]) -> list[set[Hashable]]:
    """Mark the depthwise convolutions. A first one that looks so reads a grey image."""
    if any("depthwise" in unit.kind for unit in units):
        return [{"depthwise"} if "depthwise" in unit.kind else set() for unit in units]
    return [
        {"depthwise"} if at and "depthwise" in " ".join(u.kinds) and u.is_placed else set()
        for at, u in enumerate(units)
    ]


def _abbreviations_spelled(sides: list[list[set[str]]]) -> list[list[set[str]]]:
    known = [set().union(*side) for side in sides]
    result = []
    for side, side_words, other_words in zip(sides, known, known[::-1]):
        longer = {
            word: found[0]
            for word in side_words - other_words
            if len(word) > 2
            and len(found := [w for w in other_words - side_words if w.startswith(word)]) == 1
        }
        result.append([{longer.get(word, word) for word in found} for found in side])
    return result


def _comparable_numbers(
    sources: list[NamedUnit], targets: list[NamedUnit]
) -> list[list[set[Hashable]]]:
    """Return each unit's numbered words, such as `fc1`, where both models count alike."""
    counts = [
        Counter(t for unit in side for t in unit.name.numbered) for side in (sources, targets)
    ]
    uneven = {word for word, _ in (counts[0] - counts[1]) + (counts[1] - counts[0])}
    return [
        [{token for token in unit.name.numbered if token[0] not in uneven} for unit in side]
        for side in (sources, targets)
    ]


def _shared(sides: Sequence[Sequence[Iterable[Hashable]]], even: float, uneven: float) -> Array:
    holders: list[dict[Hashable, list[int]]] = [{}, {}]
    for holder, side in zip(holders, sides):
        for at, tokens in enumerate(side):
            for token in tokens:
                holder.setdefault(token, []).append(at)
    total = np.zeros((len(sides[0]), len(sides[1])))
    for token, rows in holders[0].items():
        columns = holders[1].get(token, [])
        if columns and (weight := even if len(rows) == len(columns) else uneven):
            total[np.array(rows)[:, None], columns] += weight
    return total


def numbering(names: list[words.Name]) -> Array:
    """Return -1, 0 or 1 for each two names, by the first number in which they differ."""
    codes: dict[str, int] = {}
    table = np.full((max(len(name.tokens) for name in names), len(names)), -1, "i8")
    for at, name in enumerate(names):
        table[: len(name.tokens), at] = [
            token if isinstance(token, int) else codes.setdefault(token, -2 - len(codes))
            for token in name.tokens
        ]
    result = np.zeros((len(names),) * 2, "i1")
    for row in table[::-1]:
        if (row != row[0]).any():
            sign = compared(row) * ((row >= 0)[:, None] & (row >= 0))
            np.copyto(result, sign, where=row[:, None] != row)
    return result


def declaration(units: list[NamedUnit]) -> Array:
    """Return -1, 0 or 1 for each two units, by the order of declaration if it is known."""
    if any(unit.path for unit in units):
        return numbering([words.parse(unit.path) for unit in units])
    result: Array = compared(np.array([unit.position for unit in units])) * units[0].is_placed
    return result


def compared(values: Array) -> Array:
    """Return the sign of the difference, for each two values."""
    result: Array = (values[:, None] > values).astype("i1") - (values[:, None] < values)
    return result


def alike(keys: Sequence[Hashable]) -> Array:
    """Return a matrix that says, for each two keys, whether they are equal."""
    numbers: dict[Hashable, int] = {}
    coded = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    result: Array = coded[:, None] == coded
    return result


def ranks(sources: list[NamedUnit], targets: list[NamedUnit]) -> list[Array]:
    """Return each unit's place from 0 to 1, with numbered siblings sorted by number."""
    strands = [
        [re.sub(r"(?<![^./])\d+(?![^./])", "#", unit.label) for unit in side]
        for side in (sources, targets)
    ]
    sizes = [sorted(Counter(side).values()) for side in strands]
    result = []
    for units, side_strands in zip((sources, targets), strands):
        order = list(range(len(units)))
        families: dict[object, list[int]] = {}
        for at, unit in enumerate(units):
            families.setdefault(unit.name.family, []).append(at)
        for members in families.values():
            for place, at in zip(members, sorted(members, key=lambda at: units[at].name.numbers)):
                order[place] = at
        if sizes[0] == sizes[1]:  # a list of blocks in one model may be a few lists in the other
            first = {s: n for n, s in enumerate(dict.fromkeys(side_strands[at] for at in order))}
            order.sort(key=[first[strand] for strand in side_strands].__getitem__)
        result.append((np.argsort(order) + 0.5) / len(units))
    return result
