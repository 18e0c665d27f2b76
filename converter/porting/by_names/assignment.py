"""Pairs the units of two models as an assignment problem, and says what each pair rests on.

Units whose shapes fit form a class. Each class is solved for the best likeness, with order as the
tie-break. A pair then stands only if evidence rules out its swap with every other pair.
"""

import itertools
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ...common.lazy import Array, lap
from ...registry import words
from . import evidence
from .evidence import STRONG, WEAK, Context
from .units import NamedUnit

SHAPE, NAME, NUMBERING, ORDER, STATED = "shape", "name", "numbering", "order", "stated"
_SLACK = 0.05  # scores this close count as equal, and order may add no more to break their tie
_SPARE = 1e3  # the penalty for using a spare unit, so that any other that fits comes first
_UNFIT = 1e6  # the penalty for shapes that do not fit, which no evidence outweighs


@dataclass(eq=False)
class Partners:
    """A unit of the source and one of the target, and what their pairing rests on."""

    source: NamedUnit
    target: NamedUnit
    basis: str
    rivals: list[NamedUnit] = field(default_factory=list)  # as good for the target as the source is
    by_order: list[NamedUnit] = field(default_factory=list)  # sources that order alone ruled out
    unpaired_rivals: list[NamedUnit] = field(default_factory=list)  # of either side


def match(
    sources: list[NamedUnit],
    targets: list[NamedUnit],
    content: Callable[[NamedUnit], Hashable],
    spare: Collection[NamedUnit],
) -> list[Partners]:
    """Pair the units. `content` is equal for tied sources, and `spare` units come last."""
    context, matches = Context(sources, targets), []
    for class_sources, class_targets in sorted(
        _classes(sources, targets), key=lambda c: (c[0][0].is_norm, len(c[0]))
    ):
        found = _match_class(class_sources, class_targets, context, content, spare)
        for pair in found:
            if not pair.rivals:
                context.add(pair.source, pair.target, pair.basis != ORDER)
        matches += found
    _doubt_numbering(matches)
    _doubt_order(matches)
    return sorted(matches, key=lambda pair: pair.source.position)


def _classes(
    sources: list[NamedUnit], targets: list[NamedUnit]
) -> Iterator[tuple[list[NamedUnit], list[NamedUnit]]]:
    """Yield the groups of units whose shapes allow them to pair with each other."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(key: Hashable) -> Hashable:
        while leaders.setdefault(key, key) != key:
            key = leaders[key]
        return key

    shared = {k for u in sources for k in u.signature} & {k for u in targets for k in u.signature}
    for signature in {unit.signature for unit in (*sources, *targets)}:
        for key in signature & shared:
            leaders[leader(key)] = leader(signature)
    classes: dict[Hashable, tuple[list[NamedUnit], list[NamedUnit]]] = {}
    for side, units in enumerate((sources, targets)):
        for unit in units:
            classes.setdefault(leader(unit.signature), ([], []))[side].append(unit)
    return (found for found in classes.values() if all(found))


def _fit(sources: list[NamedUnit], targets: list[NamedUnit]) -> Array:
    """Score each source against each target: 0 if they fit, and less if names disagree."""

    def key(unit: NamedUnit) -> Hashable:
        return unit.signature, "embedding" in unit.kinds and words.kind_hint(unit.label)

    def fit(source: NamedUnit, target: NamedUnit) -> float:
        kinds = {kind for kind, _ in source.signature & target.signature}
        if len(kinds) != 1 or not kinds < {"linear", "embedding"}:
            return 0 if kinds else -_UNFIT
        if len(source.kinds) == 1 and len(target.kinds) == 1:
            return 0
        hints = [
            u.kind if len(u.kinds) == 1 else words.kind_hint(u.label) for u in (source, target)
        ]
        doubted = hints == [None, None] and kinds == {"embedding"}
        return -WEAK * (doubted + 2 * sum(hint not in (None, *kinds) for hint in hints))

    keys = [[key(unit) for unit in side] for side in (sources, targets)]
    samples = [dict(zip(side_keys, side)) for side_keys, side in zip(keys, (sources, targets))]
    table = np.array([[fit(s, t) for t in samples[1].values()] for s in samples[0].values()], "f8")
    rows, columns = (
        [list(sample).index(k) for k in side_keys] for sample, side_keys in zip(samples, keys)
    )
    result: Array = table[rows][:, columns]
    return result


def _match_class(
    sources: list[NamedUnit],
    targets: list[NamedUnit],
    context: Context,
    content: Callable[[NamedUnit], Hashable],
    spare: Collection[NamedUnit],
) -> list[Partners]:
    """Return the best assignment within one class, with each pair's rivals."""
    if len(sources) == len(targets) == 1:
        return [Partners(sources[0], targets[0], SHAPE)]

    score = evidence.likeness(sources, targets, context) + _fit(sources, targets)
    reluctance = [
        np.array([_SPARE * (unit in spare) for unit in side]) for side in (sources, targets)
    ]
    source_ranks, target_ranks = evidence.ranks(sources, targets)
    tie_break = (source_ranks[:, None] - target_ranks) ** 2 * _SLACK / len(sources)
    cost = tie_break - score + reluctance[0][:, None] + reluctance[1]
    chosen = lap.lapjv(cost - cost.min(), extend_cost=True)[1]
    rows = [row for row, at in enumerate(chosen) if at >= 0 and score[row, at] > -_UNFIT / 2]
    columns = chosen[rows].tolist()
    matches = [Partners(sources[row], targets[column], SHAPE) for row, column in zip(rows, columns)]
    _weigh_swaps(matches, score[rows][:, columns], content)
    for side, units, taken, scores, partners in (
        ("source", sources, rows, score, columns),
        ("target", targets, columns, score.T, rows),
    ):
        for left in sorted(set(range(len(units))) - set(taken)):
            margins = scores[taken, partners] - scores[left, partners]
            if units[left] not in spare:
                for at in np.flatnonzero(margins < STRONG - _SLACK):
                    if side == "target" or content(units[left]) != content(matches[at].source):
                        matches[at].unpaired_rivals.append(units[left])
    return matches


def _weigh_swaps(
    matches: list[Partners], score: Array, content: Callable[[NamedUnit], Hashable]
) -> None:
    """Record, for each pair, its evidence and the pairs with which it could be swapped."""
    if len(matches) < 2:
        return
    sides = [[pair.source for pair in matches], [pair.target for pair in matches]]
    pair_scores = score.diagonal()
    margin = pair_scores[:, None] + pair_scores - score - score.T
    possible = (margin < _UNFIT / 2) & ~evidence.alike([content(unit) for unit in sides[0]])
    open_ = possible & (margin < STRONG - _SLACK)
    numbers = [evidence.numbering([unit.name for unit in side]) for side in sides]
    declared = [evidence.declaration(side) for side in sides]
    is_numbered = (numbers[0] != 0) & (numbers[1] != 0)
    # Numbers overrule declaration, except that Keras's two counts are as good as each other.
    is_counted = [any(unit.path for unit in side) for side in sides]
    first, second = (
        np.where((is_numbered & (not counted)) | (d == 0), n, d * (n * d >= 0))
        for n, d, counted in zip(numbers, declared, is_counted)
    )
    unknown = ((numbers[0] == 0) & (declared[0] == 0)) | ((numbers[1] == 0) & (declared[1] == 0))
    agrees = first * second > 0
    doubted = open_ & ~agrees & ~(unknown & (margin > 2 * WEAK - _SLACK))
    ordered = open_ & agrees & (~is_numbered | any(is_counted))
    for at, pair in enumerate(matches):
        pair.rivals = [sides[0][other] for other in np.flatnonzero(doubted[at])]
        pair.by_order = [sides[0][other] for other in np.flatnonzero(ordered[at])]
        if pair.by_order:
            pair.basis = ORDER
        elif (open_[at] & agrees[at]).any():
            pair.basis = NUMBERING
        else:
            pair.basis = NAME if possible[at].any() else SHAPE


def _grouped(matches: list[Partners], key: Callable[[Partners], Hashable]) -> list[list[Partners]]:
    groups: dict[Hashable, list[Partners]] = {}
    for pair in matches:
        groups.setdefault(key(pair), []).append(pair)
    return [group for group in groups.values() if len(group) > 1]


def _doubt_numbering(matches: list[Partners]) -> None:
    """Add rivals where one model may number its layers backwards, as U-Net decoders do."""
    for group in _grouped(matches, lambda pair: (pair.source.name.family, pair.target.name.family)):
        group.sort(key=lambda pair: pair.source.name.numbers)
        numbers = [pair.target.name.numbers for pair in group]
        is_confirmed = len({pair.source.signature for pair in group}) > 1
        descends = [
            all(a.is_placed and a.position > b.position for a, b in itertools.pairwise(units))
            for units in ([pair.source for pair in group], [pair.target for pair in group])
        ]
        is_same = numbers == [pair.source.name.numbers for pair in group]
        is_flat = (
            len({n[:-1] for n in numbers}) == len({p.source.name.numbers[:-1] for p in group}) == 1
        )
        runs_back = is_flat and numbers != sorted(numbers)
        if runs_back or (descends[0] != descends[1] and not is_confirmed and not is_same):
            for same in _grouped(
                [p for p in group if p.basis == NUMBERING], lambda p: p.source.signature
            ):
                for pair in same:
                    pair.rivals += [other.source for other in same if other is not pair]


def _doubt_order(matches: list[Partners]) -> None:
    """Add rivals in a block whose other layers show that the two models' orders differ."""

    def block(pair: Partners) -> Hashable:
        indexed = re.match(r".*\d(?=[./])", pair.source.label)
        return indexed and indexed[0], pair.source.is_norm, "conv" in pair.source.kind

    for group in _grouped(matches, block):
        if all(pair.basis != ORDER for pair in group):
            continue
        source_order, target_order = (
            evidence.declaration([getattr(p, side) for p in group]) for side in ("source", "target")
        )
        crossed = {
            pair.source for pair, row in zip(group, source_order * target_order < 0) if row.any()
        }
        for pair in group:
            if pair.source in crossed:
                pair.rivals += [unit for unit in pair.by_order if unit in crossed]
