"""Cuts a class of units into pieces, since the work on one grows with the square of its size.

A class of up to PIECE units is one piece. A mixture of experts has classes of tens of thousands.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...common.records import Item
from .evidence import Likeness

PIECE = 512


class Piece(NamedTuple):
    """Sources and targets, by their places in the class."""

    rows: list[int]
    columns: list[int]

    @property
    def size(self) -> int:
        """Of its longer side."""
        return max(len(self.rows), len(self.columns))


def to_assign(whole: Piece, likeness: Likeness) -> Iterator[Piece]:
    """Yield pieces in which each unit's likeliest partners lie. Both sides come sorted by rank.

    Units with the same signs, as many on both sides, could score no higher with any others.
    """

    def rarest(signs: list[int]) -> Hashable:
        return min(likeness.strong(signs), key=likeness.holders.__getitem__, default=None)

    piece = Piece([], [])
    for group in _groups(whole, likeness, [likeness.strong, rarest, tuple]):
        if piece.size + group.size > PIECE and piece.size:
            yield piece
            piece = Piece([], [])
        piece = Piece(piece.rows + group.rows, piece.columns + group.columns)
    yield piece


def _groups(
    whole: Piece, likeness: Likeness, keys: list[Callable[[list[int]], Hashable]]
) -> Iterator[Piece]:
    """Yield small groups, by one key after another for their signs, and at last by rank."""
    if whole.size <= PIECE or not keys:
        count = -(-whole.size // PIECE)
        for at in range(count):
            yield Piece(*(s[len(s) * at // count : len(s) * (at + 1) // count] for s in whole))
        return
    groups: dict[Hashable, Piece] = {}
    for side, units in enumerate(whole):
        for unit in units:
            groups.setdefault(keys[0](likeness.signs[side][unit]), Piece([], []))[side].append(unit)
    uneven = Piece([], [])
    for group in groups.values():
        if len(group.rows) == len(group.columns):
            yield from _groups(group, likeness, keys[1:])
        else:
            uneven.rows.extend(group.rows)
            uneven.columns.extend(group.columns)
    rest = ([unit for unit in side if unit in left] for side, left in zip(whole, map(set, uneven)))
    yield from _groups(Piece(*rest), likeness, keys[1:])


def to_compare(
    pairs: Piece, likeness: Likeness, families: Sequence[Hashable]
) -> Iterator[list[int]]:
    """Yield lists of pairs, by their places, among which a swap could score nearly as high.

    A swap loses each strong sign that always goes with its partner. It gains only a sign that one
    pair has in its source alone, and the other in its target alone.
    """
    if pairs.size <= PIECE:
        yield list(range(pairs.size))
        return
    lone: list[dict[int, list[int]]] = [{}, {}]  # the pairs that have a sign on that side alone
    for at, (row, column) in enumerate(zip(*pairs)):
        of_source, of_target = likeness.signs[0][row], likeness.signs[1][column]
        for sign in set(of_source).symmetric_difference(of_target):
            lone[sign in of_target].setdefault(sign, []).append(at)
    alike: dict[Hashable, list[int]] = {}
    for at, row in enumerate(pairs.rows):
        sure = [s for s in likeness.signs[0][row] if s not in lone[0] and s not in lone[1]]
        alike.setdefault(likeness.strong(sure), []).append(at)
    crossed = (sorted(lone[0][sign] + lone[1][sign]) for sign in lone[0] if sign in lone[1])
    last = {family: at for at, family in enumerate(families)}
    first = {family: at for at, family in reversed(list(enumerate(families)))}
    ends = sorted({*first.values(), *last.values()})
    # A numbered family's ends stand for it wherever its other members are not.
    witnesses = ends[:: 1 + 4 * len(ends) // PIECE]
    for run in _packed([*alike.values(), *crossed, ends]):
        yield sorted({*run, *witnesses})


def _packed(groups: Iterable[list[int]]) -> Iterator[list[int]]:
    """Yield the groups' runs, with short ones put together."""
    packed: list[int] = []
    for run in (run for group in groups for run in runs_of(group)):
        if len(packed) + len(run) > PIECE:
            yield packed
            packed = []
        packed += run
    yield packed


def runs_of(members: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Yield runs that overlap, so that any two neighbours share one. A single member has none.

    Two orders that differ anywhere differ between some neighbours.
    """
    for start in range(0, len(members) - 1, PIECE - 1):
        yield members[start : start + PIECE]
