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
from . import evidence, pieces
from .evidence import SLACK, STRONG, UNFIT, WEAK, Context, Likeness
from .pieces import Piece
from .units import NamedUnit

SHAPE, NAME, NUMBERING, ORDER, STATED = "shape", "name", "numbering", "order", "stated"
_BASES = (SHAPE, NAME, NUMBERING, ORDER)  # each is needed where the one before leaves a swap open
_SPARE = 1e3  # the penalty for using a spare unit, so that any other that fits comes first


@dataclass(eq=False)
class Partners:
    """A unit of the source and one of the target, and what their pairing rests on."""

    source: NamedUnit
    target: NamedUnit
    basis: str
    rivals: list[NamedUnit] = field(default_factory=list)  # as good for the target as the source is
    by_order: list[NamedUnit] = field(default_factory=list)  # sources that order alone ruled out
    unpaired_rival: NamedUnit | None = None  # of either side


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

    likeness = Likeness(sources, targets, context)
    are_spare = [np.array([unit in spare for unit in side]) for side in (sources, targets)]
    pairs = _assigned(likeness, evidence.ranks(sources, targets), are_spare)
    matches = [Partners(sources[row], targets[column], SHAPE) for row, column in zip(*pairs)]
    families = [(pair.source.name.family, pair.target.name.family) for pair in matches]
    for places in pieces.to_compare(pairs, likeness, families):
        score = likeness.between(*([side[at] for at in places] for side in pairs))
        _weigh_swaps([matches[at] for at in places], score, content)
    _add_unpaired_rivals(matches, pairs, (sources, targets), likeness, content, spare)
    return matches


def _assigned(likeness: Likeness, ranks: list[Array], are_spare: list[Array]) -> Piece:
    """Return the pairs with the best scores, in the order of their sources."""
    left, partners = Piece(*(np.argsort(side).tolist() for side in ranks)), {}
    while all(left):
        wanted = left if left.size <= pieces.PIECE else _without_spares(left, are_spare)
        found: dict[int, int] = {}
        for piece in filter(all, pieces.to_assign(wanted, likeness)):
            found.update(_best_pairs(piece, likeness, ranks, are_spare))
        partners.update(found)
        if not found:
            break
        taken = found.keys(), set(found.values())
        left = Piece(*([u for u in side if u not in gone] for side, gone in zip(left, taken)))
    rows = sorted(partners)
    return Piece(rows, [partners[row] for row in rows])


def _without_spares(whole: Piece, are_spare: list[Array]) -> Piece:
    """Leave out a side's spare units if its others suffice, which no one piece could tell."""
    sides = []
    for units, flags, opposite in zip(whole, are_spare, reversed(whole)):
        usual = [unit for unit in units if not flags[unit]]
        sides.append(usual if len(usual) >= len(opposite) else units)
    return Piece(*sides)


def _best_pairs(
    piece: Piece, likeness: Likeness, ranks: list[Array], are_spare: list[Array]
) -> dict[int, int]:
    """Return each source's target, for the best assignment within one piece."""
    rows, columns = map(sorted, piece)
    source_ranks, target_ranks = (
        (side[units].argsort().argsort() + 0.5) / len(units)
        for side, units in zip(ranks, (rows, columns))
    )
    score = likeness.between(rows, columns)
    cost = (source_ranks[:, None] - target_ranks) ** 2 * SLACK / len(rows) - score
    cost = cost + _SPARE * are_spare[0][rows, None] + _SPARE * are_spare[1][columns]
    chosen = lap.lapjv(cost - cost.min(), extend_cost=True)[1].tolist()
    return {
        rows[at]: columns[to]
        for at, to in enumerate(chosen)
        if to >= 0 and score[at, to] > -UNFIT / 2
    }


def _add_unpaired_rivals(
    matches: list[Partners],
    pairs: Piece,
    sides: tuple[list[NamedUnit], list[NamedUnit]],
    likeness: Likeness,
    content: Callable[[NamedUnit], Hashable],
    spare: Collection[NamedUnit],
) -> None:
    """Record, for each pair, the first unit with no partner that would serve nearly as well."""
    left = Piece(
        *(
            [at for at in sorted({*range(len(units))} - {*taken}) if units[at] not in spare]
            for units, taken in zip(sides, pairs)
        )
    )
    for start in range(0, len(matches) if left.size else 0, pieces.PIECE):
        some = slice(start, start + pieces.PIECE)
        rows, columns = pairs.rows[some], pairs.columns[some]
        enough = likeness.between(rows, columns).diagonal() - STRONG + SLACK
        of_sources = enough[:, None] < likeness.between(left.rows, columns).T
        of_targets = likeness.between(rows, left.columns) > enough[:, None]
        for pair, by_source, by_target in zip(matches[some], of_sources, of_targets):
            sources = (sides[0][left.rows[at]] for at in np.flatnonzero(by_source))
            rivals = itertools.chain(
                (unit for unit in sources if content(unit) != content(pair.source)),
                (sides[1][left.columns[at]] for at in np.flatnonzero(by_target)),
            )
            pair.unpaired_rival = next(rivals, None)


def _weigh_swaps(
    matches: list[Partners], score: Array, content: Callable[[NamedUnit], Hashable]
) -> None:
    """Add to each pair's evidence, and to the pairs with which it could be swapped."""
    if len(matches) < 2:
        return
    sides = [[pair.source for pair in matches], [pair.target for pair in matches]]
    pair_scores = score.diagonal()
    margin = pair_scores[:, None] + pair_scores - score - score.T
    possible = (margin < UNFIT / 2) & ~evidence.alike([content(unit) for unit in sides[0]])
    open_ = possible & (margin < STRONG - SLACK)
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
    doubted = open_ & ~agrees & ~(unknown & (margin > 2 * WEAK - SLACK))
    doubted |= possible & (margin < -SLACK)  # the better partners lay in different pieces
    ordered = open_ & agrees & (~is_numbered | any(is_counted))
    needs = np.select(
        [ordered.any(1), (open_ & agrees).any(1), possible.any(1)], [ORDER, NUMBERING, NAME], SHAPE
    )
    units = np.array(sides[0], object)
    for at, (pair, basis) in enumerate(zip(matches, needs.tolist())):
        pair.rivals += units[doubted[at]].tolist()
        pair.by_order += units[ordered[at]].tolist()
        pair.basis = max(pair.basis, basis, key=_BASES.index)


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
                for pair, other in itertools.pairwise(same):  # a question takes in rivals' rivals
                    pair.rivals.append(other.source)
                    other.rivals.append(pair.source)


def _doubt_order(matches: list[Partners]) -> None:
    """Add rivals in a block whose other layers show that the two models' orders differ."""

    def block(pair: Partners) -> Hashable:
        indexed = re.match(r".*\d(?=[./])", pair.source.label)
        return indexed and indexed[0], pair.source.is_norm, "conv" in pair.source.kind

    for group in _grouped(matches, block):
        if all(pair.basis != ORDER for pair in group):
            continue
        crossed: set[NamedUnit] = set()
        for run in pieces.runs_of(sorted(group, key=lambda pair: pair.source.position)):
            source_order = evidence.declaration([pair.source for pair in run])
            target_order = evidence.declaration([pair.target for pair in run])
            is_crossed = (source_order * target_order < 0).any(1)
            crossed.update(run[int(at)].source for at in np.flatnonzero(is_crossed))
        for pair in group:
            if pair.source in crossed:
                pair.rivals += [unit for unit in pair.by_order if unit in crossed]
