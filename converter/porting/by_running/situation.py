"""Builds and prices the options for a unit of the target, at the moment when it needs values.

A cost says how unlikely an option is: 0 is the plain case, and about 1 is rare.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from math import prod
from typing import NamedTuple

from ...live_models.fingerprints import Fingerprint
from ...tensors import boxes
from ..axes import Facing, Pattern, facings, rearrangements
from . import linking, styles
from .donors import Donor, Donors
from .linking import Way
from .styles import Style
from .trail import Option, Trail
from .units import BIAS, WEIGHT, LayerCall, Traced, Unit

NEXT_IN_TURN = 0.1  # for each likelier source, or part of one, that an option passes over
_LOOSE_BIAS = 0.3  # for a bias taken from a loose parameter, and for each such one passed over
_AS_BEFORE = -0.05  # for what the model's own code makes likelier than the plain option
_RECENT_STYLE = 0.15  # for an order of rows that one of the last few layers needed
_IMAGE_ROWS = 0.8  # for reordering the rows that become an image
_NEXT_READ = 0.25  # the same for a source that is no layer by itself, which only its turn tells
UNUSUAL_AXES = 0.4  # for an order of axes that the two conventions do not suggest
_OTHER_INPUT = 1.0  # for a source that reads something else than the target's layer
_USED_AGAIN = 1.0  # for a source that another unit has already taken, as with tied weights
_MOST_WAYS = 6  # that only later layers can tell apart

Ranked = list[tuple[float, Callable[[], Way]]]


class Facings(NamedTuple):
    """How to see a source and the unit as matrices that have the same columns."""

    cost: float
    source: Facing
    target: Facing


class Situation:
    """A unit of the target, the sources in `pool` that it may draw on, and the run so far."""

    def __init__(
        self,
        unit: Unit,
        call: LayerCall | None,
        pool: list[Donor],
        trail: Trail,
        models: tuple[Donors, Traced],
    ) -> None:
        self.unit, self.pool, self.trail = unit, pool, trail
        self.donors, self.target = models
        self.is_seen = unit.is_alone and call is not None
        self.has_siblings = any(donor.calls and not donor.is_spent for donor in pool)
        self.recent_styles = [step.option.style for step in trail.steps[-4:] if step.option]
        self.from_channels_last = self.donors.source.convention.channels_last

    def placed(self, option: Option, donor: Donor, rank: int) -> Option:
        """Return the option with the costs of its source's rank, input and earlier use added."""
        turn = NEXT_IN_TURN if donor.unit.is_seen else _NEXT_READ
        cost = option.cost + turn * rank + _USED_AGAIN * donor.is_spent
        if not donor.calls and (self.has_siblings or (self.is_seen and donor.unit.is_seen)):
            cost += _OTHER_INPUT
        if donor.is_spent and self.has_siblings:
            cost += _USED_AGAIN
        habit = rank, donor.is_spent, option.habit
        return option._replace(cost=cost, habit=habit, has_input=bool(donor.calls))

    def offered(
        self, option: Option, ways: Ranked, expected: Sequence[Fingerprint]
    ) -> Iterator[Option]:
        """Yield one option if the layer's output tells its ways apart, or else one for each way."""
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
        """Yield an option whose fusion and style say what happens to its sources' rows."""
        return self.offered(option, self.ways_by_rows(option, pairs), expected)

    def ways_by_rows(self, option: Option, pairs: Sequence[Facings]) -> Ranked:
        """Return the option's way for each pair of facings, with its cost."""
        make = partial(linking.by_rows, self.unit, option.sources)
        return [(pair.cost, partial(make, pair[1:], option.fusion, option.style)) for pair in pairs]

    def moves(self, source: Unit) -> tuple[Pattern, ...]:
        """Return the orders of the source's axes that fit, starting with the conventions' own."""
        rank, to_last = len(source.shape), self.target.convention.channels_last
        order = tuple(range(rank))
        if rank == 2 and _turns(source, self.donors.source) != _turns(self.unit, self.target):
            order = (1, 0)
        if rank > 2 and self.from_channels_last != to_last:
            order = boxes.kernel_order(rank, to_last)
        return rearrangements(source.shape, self.unit.shape, order)

    def facings(self, source: Unit) -> list[Facings]:
        """Return the ways to see a source and the unit as matrices with the same columns."""
        return [
            Facings(cost + other_cost, source_facing, target_facing)
            for cost, source_facing in _facings(source, self.donors.source)
            for other_cost, target_facing in _facings(self.unit, self.target)
            if source_facing.columns == target_facing.columns
        ]

    def hints(self, source: Unit) -> list[int]:
        """Return the numbers in both models' attributes that may be head counts or head sizes."""
        experts = [side.shape[0] for side in (source, self.unit) if side.is_stack]
        return [*source.owner.sizes, *self.unit.owner.sizes, *experts]

    def with_loose_bias(self, option: Option, ways: Ranked) -> Iterator[Option]:
        """Yield variants of the option that take the bias from a loose parameter of the source."""
        unit = self.unit
        if not unit.count(BIAS) or any(source.count(BIAS) for source in option.sources):
            return
        loose = [
            donor.unit
            for donor in self.pool
            if donor.unit.is_norm
            and not donor.is_spent
            and donor.unit.count(WEIGHT) == unit.count(BIAS)
            if len(donor.unit.names) == 1
        ]
        # Code that multiplies by a bare matrix is likely to add a bare bias next.
        extra = _LOOSE_BIAS if option.sources[0].calls else _AS_BEFORE
        for at, bias in enumerate(loose[:2]):
            changed: Ranked = [
                (cost, partial(linking.with_bias, make, unit, bias)) for cost, make in ways
            ]
            habit = option.habit, "bias", at
            other = option._replace(cost=option.cost + extra + _LOOSE_BIAS * at, habit=habit)
            yield from self.offered(other, changed, ())

    def styled(
        self, option: Option, pairs: Sequence[Facings], expected: Sequence[Fingerprint]
    ) -> Iterator[Option]:
        """Yield a variant of the option for each other order of its rows."""
        is_part = option.fusion.part is not None
        for rows in dict.fromkeys(pair.target.rows for pair in pairs if pair.target.columns > 1):
            fitting = [pair for pair in pairs if pair.target.rows == rows]
            for style, extra in self._styles(option.sources[0], rows, is_part).items():
                habit = option.habit, style
                styled = option._replace(cost=option.cost + extra, habit=habit, style=style)
                yield from self.by_rows(styled, fitting, expected)

    def _styles(self, source: Unit, rows: int, is_part: bool) -> dict[Style, float]:
        """Return the orders of rows that may differ here, with their costs."""
        found: list[tuple[float, Style]] = []
        if self.unit.twin or source.twin or len(source.calls) > 2:
            found += styles.gate_styles(rows)
        elif is_part or sum(bool(donor.calls) for donor in self.pool) > 1 or not self.is_seen:
            found += styles.rotary_styles(rows, self.hints(source))
        channels = self.donors.channels(source, 1)
        images = styles.pixel_styles("pixels", rows, channels, self.from_channels_last)
        found += [(_IMAGE_ROWS + NEXT_IN_TURN * at, style) for at, style in enumerate(images)]
        costs = {style: cost for cost, style in found}
        # Cells share one order of gates. Keys share their queries' halves, but values do not.
        for style in costs.keys() & self.recent_styles:
            is_second = self.recent_styles.count(style) == 1 and self.recent_styles[-1] == style
            costs[style] = _AS_BEFORE if style.gates or is_second else _RECENT_STYLE
        return costs


def _turns(unit: Unit, model: Traced) -> bool:
    """Return whether a unit's rows are likely to be stored on its last axis."""
    is_unused_layer = unit.time is None and unit.owner.kind.endswith(("Linear", "Dense"))
    is_loose = not unit.calls and not unit.count(BIAS) and not is_unused_layer
    if unit.is_table or is_loose:
        return False
    return model.convention.turns("lstm" if unit.twin else "linear")


def _facings(unit: Unit, model: Traced) -> list[tuple[float, Facing]]:
    """Return the ways to see a unit as a matrix that fit its bias, each with its cost."""
    count, turns = unit.count(BIAS), _turns(unit, model)
    return [
        (UNUSUAL_AXES * (facing.is_turned != turns and facing.columns > 1), facing)
        for facing in facings(unit.shape)
        if count in (0, facing.rows) or (unit.twin and count == 2 * facing.rows)
        if count or _could_give(unit, facing.rows)
        if unit.is_stack or not facing.is_stacked
    ]


def _could_give(unit: Unit, rows: int) -> bool:
    """Return whether adjacent axes of a layer's visible output could hold `rows` values."""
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
