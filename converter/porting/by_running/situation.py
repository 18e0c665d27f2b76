"""A unit of the target at the moment when it needs values, and what all its options have in common.

A cost says how unlikely something is. The search adds up the costs of what it changes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from math import prod
from typing import NamedTuple

from ...tensors import boxes
from ..axes import Facing, Pattern, facings, rearrangements
from . import linking, styles
from .candidates import Candidate, Candidates
from .fingerprints import Fingerprint
from .linking import Way
from .styles import Style
from .trail import Option, Trail
from .units import BIAS, WEIGHT, Call, Traced, TracedUnit

NEXT_IN_TURN = 0.1  # for each candidate, or part, that is passed over
_NEXT_READ = 0.25  # the same for a source that is no layer by itself, which only its turn tells
UNUSUAL_AXES = 0.4
_OTHER_INPUT = 1.0
_USED_AGAIN = 1.0
_MOST_WAYS = 6  # that only later layers can tell apart

Ranked = list[tuple[float, Callable[[], Way]]]


class Facings(NamedTuple):
    """How to see a source and the unit as matrices that have the same columns."""

    cost: float
    source: Facing
    target: Facing


class Situation:
    """`pool` holds the sources that the unit may draw on."""

    def __init__(
        self,
        unit: TracedUnit,
        call: Call | None,
        pool: list[Candidate],
        trail: Trail,
        models: tuple[Candidates, Traced],
    ) -> None:
        self.unit, self.pool, self.trail = unit, pool, trail
        self.candidates, self.target = models
        self.is_seen = unit.is_alone and call is not None
        self.has_siblings = any(own.calls and not own.is_spent for own in pool)
        self.recent_styles = [step.option.style for step in trail.steps[-4:] if step.option]
        self.from_channels_last = self.candidates.source.convention.channels_last

    def placed(self, option: Option, own: Candidate, rank: int) -> Option:
        """With what speaks for or against its source."""
        turn = NEXT_IN_TURN if own.unit.is_seen else _NEXT_READ
        cost = option.cost + turn * rank + _USED_AGAIN * own.is_spent
        if not own.calls and (self.has_siblings or (self.is_seen and own.unit.is_seen)):
            cost += _OTHER_INPUT
        if own.is_spent and self.has_siblings:
            cost += _USED_AGAIN
        habit = rank, own.is_spent, option.habit
        return option._replace(cost=cost, habit=habit, has_input=bool(own.calls))

    def offered(
        self, option: Option, ways: Ranked, expected: Sequence[Fingerprint]
    ) -> Iterator[Option]:
        """One option if the layer's output can tell its ways apart, and otherwise one for each."""
        ways = sorted(ways, key=lambda way: way[0])
        if ways and expected and self.is_seen:
            yield option._replace(
                ways=lambda: (make() for _, make in ways), expected=tuple(expected)
            )
            return
        for at, (cost, make) in enumerate(ways[:_MOST_WAYS]):
            habit = option.habit, at
            yield option._replace(cost=option.cost + cost, habit=habit, ways=partial(_only, make))

    def by_rows(
        self, option: Option, pairs: Sequence[Facings], expected: Sequence[Fingerprint]
    ) -> Iterator[Option]:
        """For an option whose fusion and style say what happens to its sources' rows."""
        return self.offered(option, self.ways_by_rows(option, pairs), expected)

    def ways_by_rows(self, option: Option, pairs: Sequence[Facings]) -> Ranked:
        """One for each pair of facings."""
        make = partial(linking.by_rows, self.unit, option.sources)
        return [(own.cost, partial(make, own[1:], option.fusion, option.style)) for own in pairs]

    def moves(self, source: TracedUnit) -> tuple[Pattern, ...]:
        """The orders of the source's axes that fit, starting with the conventions' own."""
        rank, to_last = len(source.shape), self.target.convention.channels_last
        order = tuple(range(rank))
        if rank == 2 and _turns(source, self.candidates.source) != _turns(self.unit, self.target):
            order = (1, 0)
        if rank > 2 and self.from_channels_last != to_last:
            order = boxes.kernel_order(rank, to_last)
        return rearrangements(source.shape, self.unit.shape, order)

    def facings(self, source: TracedUnit) -> list[Facings]:
        """All that fit the two units' biases."""
        return [
            Facings(cost + other_cost, ours, theirs)
            for cost, ours in _facings(source, self.candidates.source)
            for other_cost, theirs in _facings(self.unit, self.target)
            if ours.columns == theirs.columns
        ]

    def hints(self, source: TracedUnit) -> list[int]:
        """Numbers in the two models' attributes that may be those of heads, or their sizes."""
        experts = [own.shape[0] for own in (source, self.unit) if own.is_stack]
        return [*source.owner.sizes, *self.unit.owner.sizes, *experts]

    def with_loose_bias(self, option: Option, ways: Ranked) -> Iterator[Option]:
        """The source may add a parameter by itself where the target's layer has a bias."""
        unit = self.unit
        if not unit.count(BIAS) or any(source.count(BIAS) for source in option.sources):
            return
        loose = [
            own.unit
            for own in self.pool
            if own.unit.is_norm and not own.is_spent and own.unit.count(WEIGHT) == unit.count(BIAS)
            if len(own.unit.names) == 1
        ]
        # Code that multiplies by a bare matrix is likely to add a bare bias next.
        extra = 0.3 if option.sources[0].calls else -0.05
        for at, bias in enumerate(loose[:2]):
            changed: Ranked = [
                (cost, partial(linking.with_bias, make, unit, bias)) for cost, make in ways
            ]
            habit = option.habit, "bias", at
            other = option._replace(cost=option.cost + extra + 0.3 * at, habit=habit)
            yield from self.offered(other, changed, ())

    def styled(
        self, option: Option, pairs: Sequence[Facings], expected: Sequence[Fingerprint]
    ) -> Iterator[Option]:
        """The option again, for each other order of its rows."""
        is_part = option.fusion.part is not None
        for rows in dict.fromkeys(own.target.rows for own in pairs if own.target.columns > 1):
            fitting = [own for own in pairs if own.target.rows == rows]
            for style, extra in self._styles(option.sources[0], rows, is_part).items():
                habit = option.habit, style
                styled = option._replace(cost=option.cost + extra, habit=habit, style=style)
                yield from self.by_rows(styled, fitting, expected)

    def _styles(self, source: TracedUnit, rows: int, is_part: bool) -> dict[Style, float]:
        """The orders of rows that may differ here, with their costs."""
        found: list[tuple[float, Style]] = []
        if self.unit.twin or source.twin or len(source.calls) > 2:
            found += styles.gate_styles(rows)
        elif is_part or sum(bool(own.calls) for own in self.pool) > 1 or not self.is_seen:
            found += styles.rotary_styles(rows, self.hints(source))
        channels = self.candidates.channels(source, 1)
        images = styles.pixel_styles("pixels", rows, channels, self.from_channels_last)
        found += [(0.8 + NEXT_IN_TURN * at, style) for at, style in enumerate(images)]
        costs = {style: cost for cost, style in found}
        # Cells share one order of gates. Keys share their queries' halves, but values do not.
        for style in costs.keys() & self.recent_styles:
            is_second = self.recent_styles.count(style) == 1 and self.recent_styles[-1] == style
            costs[style] = -0.05 if style.gates or is_second else 0.15
        return costs


def _turns(unit: TracedUnit, model: Traced) -> bool:
    """Whether its rows are likely to be stored last."""
    is_unused_layer = unit.time is None and unit.owner.kind.endswith(("Linear", "Dense"))
    is_loose = not unit.calls and not unit.count(BIAS) and not is_unused_layer
    if unit.is_table or is_loose:
        return False
    return model.convention.turns("lstm" if unit.twin else "linear")


def _facings(unit: TracedUnit, model: Traced) -> list[tuple[float, Facing]]:
    """A bias tells the number of rows, though a recurrent cell may stack two."""
    count, turns = unit.count(BIAS), _turns(unit, model)
    return [
        (UNUSUAL_AXES * (own.is_turned != turns and own.columns > 1), own)
        for own in facings(unit.shape)
        if count in (0, own.rows) or (unit.twin and count == 2 * own.rows)
        if count or _could_give(unit, own.rows)
        if unit.is_stack or not own.is_stacked
    ]


def _could_give(unit: TracedUnit, rows: int) -> bool:
    """Whether neighbouring axes of a layer's output, if that is in sight, hold so many values."""
    if (
        unit.is_norm
        or unit.is_table
        or unit.is_stack
        or not unit.is_seen
        or not unit.calls[0].outputs
    ):
        return True
    shape = unit.calls[0].outputs[0].shape
    return any(prod(shape[a:b]) == rows for a, b in combinations(range(len(shape) + 1), 2))


def _only(make: Callable[[], Way]) -> list[Way]:
    return [make()]
