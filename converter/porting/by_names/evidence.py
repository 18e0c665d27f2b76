"""Scores the evidence for pairing each source with each target, among units whose shapes fit."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

import numpy as np

from ...common.lazy import Array
from ...registry import words
from .units import NamedUnit

# A word that as many layers have in one model as in the other outweighs order. A weaker sign that
# contradicts order raises a question.
STRONG, WEAK, FAINT = 1.0, 0.3, 0.1
SLACK = 0.05  # scores this close count as equal, and order may add no more to break their tie
UNFIT = 1e6  # the penalty for shapes that do not fit, which no evidence outweighs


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

    def parents(self, sides: Sequence[Sequence[NamedUnit]]) -> list[list[set[int]]]:
        """Return a key for each unit's parents. Parents that hold the same pairs share one."""
        by_pairs: dict[frozenset[int], int] = {}
        result = []
        for units, below in zip(sides, self._below):
            parents = dict.fromkeys(p for unit in units for p in _parents(unit) if p in below)
            keys = {p: by_pairs.setdefault(frozenset(below[p]), len(by_pairs)) for p in parents}
            result.append([{keys[p] for p in _parents(unit) if p in keys} for unit in units])
        return result

    def predecessors(self, units: Sequence[NamedUnit]) -> list[set[Hashable]]:
        """Return, for each norm, the pair of the layer before it, if every norm has one."""
        found = [self._pair_of.get(self._before.get(unit, unit)) for unit in units]
        return [set() if None in found else {number} for number in found]


def _parents(unit: NamedUnit) -> list[str]:
    return [unit.label[: match.start()] for match in re.finditer(r"[./]", unit.label)]


class Likeness:
    """How alike the names, neighbours and kinds of each source and each target are.

    Units are given by their places in the two lists. A sign is something that units on both sides
    have, such as a word. A source and a target score the weights of the signs that they share.
    """

    def __init__(
        self, sources: list[NamedUnit], targets: list[NamedUnit], context: Context
    ) -> None:
        sides = (sources, targets)
        self.signs: list[list[list[int]]] = [[[] for _ in side] for side in sides]  # of each unit
        self.weights: list[float] = []  # of each sign
        self.holders: list[int] = []  # how many sources have it
        self._fits, self._kinds = _fits(sources, targets)
        common = words.vocabulary()["common"]
        plain = _abbreviations_spelled([[unit.name.words for unit in side] for side in sides])
        self._add([[found.difference(common) for found in side] for side in plain], STRONG, WEAK)
        self._add([[found.intersection(common) for found in side] for side in plain], FAINT, 0)
        self._add(_comparable_numbers(sources, targets), STRONG, 0)
        self._add(context.parents(sides), STRONG, 0)
        self._add([context.predecessors(side) for side in sides], WEAK, 0)
        if any("depthwise" in unit.kind for unit in (*sources, *targets)):
            self._add([_depthwise(side) for side in sides], STRONG, 0)
        for spell in (lambda unit: unit.name.tokens, _last_family):
            spelled = [[spell(unit) for unit in side] for side in sides]
            if Counter(spelled[0]) == Counter(spelled[1]):  # the very same names, in any order
                self._add([[(name,) for name in side] for side in spelled], STRONG, 0)

    def _add(
        self, sides: Sequence[Sequence[Collection[Hashable]]], even: float, uneven: float
    ) -> None:
        """Make a sign of each token. It weighs `even` if as many sources have it as targets."""
        counts = [Counter(itertools.chain.from_iterable(side)) for side in sides]
        numbers = {}
        for token, count in counts[0].items():
            if counts[1][token] and (weight := even if count == counts[1][token] else uneven):
                numbers[token] = len(self.weights)
                self.weights.append(weight)
                self.holders.append(count)
        for side, signs in zip(sides, self.signs):
            for tokens, of_unit in zip(side, signs):
                of_unit += sorted(numbers[token] for token in tokens if token in numbers)

    def strong(self, signs: Collection[int]) -> tuple[int, ...]:
        """Return those of these signs that outweigh order."""
        return tuple(sign for sign in signs if self.weights[sign] == STRONG)

    def between(self, rows: Sequence[int], columns: Sequence[int]) -> Array:
        """Return the scores of some sources against some targets."""
        holders: list[dict[int, list[int]]] = [{}, {}]
        for holder, signs, units in zip(holders, self.signs, (rows, columns)):
            for at, unit in enumerate(units):
                for sign in signs[unit]:
                    holder.setdefault(sign, []).append(at)
        total: Array = self._fits[self._kinds[0][rows]][:, self._kinds[1][columns]]
        for sign in sorted(holders[0].keys() & holders[1].keys()):
            total[np.array(holders[0][sign])[:, None], holders[1][sign]] += self.weights[sign]
        return total


def _last_family(unit: NamedUnit) -> tuple[str, ...]:
    return words.parse(words.levels(unit.label)[-1]).family


def _fits(sources: list[NamedUnit], targets: list[NamedUnit]) -> tuple[Array, list[Array]]:
    """Return a table of how the kinds of units fit, and each unit's row or column in it."""
    samples, places = [], []
    for side in (sources, targets):
        keys = [(u.signature, "embedding" in u.kinds and words.kind_hint(u.label)) for u in side]
        samples.append(dict(zip(keys, side)))
        numbers = {key: at for at, key in enumerate(samples[-1])}
        places.append(np.array([numbers[key] for key in keys]))
    table = [[_fit(s, t) for t in samples[1].values()] for s in samples[0].values()]
    return np.array(table, "f8"), places


def _fit(source: NamedUnit, target: NamedUnit) -> float:
    """Return 0 if two units fit, and less if their names speak of other kinds."""
    kinds = {kind for kind, _ in source.signature & target.signature}
    if len(kinds) != 1 or not kinds < {"linear", "embedding"}:
        return 0 if kinds else -UNFIT
    if len(source.kinds) == 1 and len(target.kinds) == 1:
        return 0
    hints = [u.kind if len(u.kinds) == 1 else words.kind_hint(u.label) for u in (source, target)]
    doubted = hints == [None, None] and kinds == {"embedding"}
    return -WEAK * (doubted + 2 * sum(hint not in (None, *kinds) for hint in hints))


def _depthwise(units: list[NamedUnit]) -> list[set[Hashable]]:
    """Mark the depthwise convolutions. A first one that looks so reads a grey image."""
    if any("depthwise" in unit.kind for unit in units):
        return [{"depthwise"} if "depthwise" in unit.kind else set() for unit in units]
    return [
        {"depthwise"} if at and "depthwise" in " ".join(u.kinds) and u.is_placed else set()
        for at, u in enumerate(units)
    ]


def _abbreviations_spelled(sides: list[list[frozenset[str]]]) -> list[list[set[str]]]:
    known = [frozenset().union(*side) for side in sides]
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
