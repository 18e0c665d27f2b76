"""Which of the source's units a unit of the target may draw on, and what is known around them."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple

from ...live_models.fingerprints import Fingerprint, Index, smallest_gap
from ...tensors.boxes import Shape
from .trail import Trail
from .units import BIAS, VARIANCE, LayerCall, Traced, Unit

MOST_SKIPPED = 2  # rows that a position table may have before the other model's first row
_PAST_LAYER = 1.5  # a layer that ran earlier counts as this many times further away
_PAST_PARAMETER = 0.1  # a loose parameter counts as near, since `scale * block(x)` reads it early
_NEAREST = 8  # units that are tried for being used at about the same time
_REACH = 128  # units before and after the last one that was used, among which those are sought
_AROUND = 4  # units before and after one, in which to look for an image


class Donor(NamedTuple):
    """A unit of the source, with its calls that read what the target's layer reads."""

    unit: Unit
    calls: tuple[LayerCall, ...]
    is_spent: bool

    @property
    def outputs(self) -> tuple[Fingerprint, ...]:
        """The outputs of the unit's calls, if a run shows them."""
        calls = (self.calls or self.unit.calls) if self.unit.is_seen else ()
        return tuple(output for call in calls for output in call.outputs)


class Donors:
    """Looks things up in the source's run."""

    def __init__(self, source: Traced) -> None:
        self.source = source
        self._used = sorted((u for u in source.units if u.time), key=lambda unit: unit.time or 0)
        self._values = Index((value, value) for value in source.values)
        self._inputs = Index(
            (call.input, (unit, call)) for unit in self._used for call in unit.calls if call.input
        )
        self._tables = [unit for unit in self._used if unit.is_table]
        self._by_size: dict[int, list[Unit]] = {}
        self._bare: dict[Shape, list[Unit]] = {}  # those that are read, and never called
        for unit in self._used:
            self._by_size.setdefault(unit.size, []).append(unit)
            if not unit.calls:
                self._bare.setdefault(unit.shape, []).append(unit)
        # A bias may be a parameter by itself in the target.
        self._biases = {u: u.only(BIAS) for u in self._used if u.count(BIAS) and not u.is_norm}

    def of(self, target: Unit, call: LayerCall | None, trail: Trail) -> list[Donor]:
        """Return a target unit's possible sources, starting with those of the same input."""
        reading: dict[Unit, list[LayerCall]] = {}
        if entering := _inner_input(target, trail) or (call and call.input):
            for unit, reading_call in self._inputs.near(entering, trail.tolerance):
                reading.setdefault(unit, []).append(reading_call)
        siblings = [Donor(u, tuple(calls), trail.is_spent(u)) for u, calls in reading.items()]
        siblings.sort(key=lambda donor: (donor.is_spent, donor.unit.time))
        now = trail.now

        def is_free(unit: Unit) -> bool:
            return unit not in reading and not trail.is_spent(unit)

        others = _nearest(self._used, now, is_free, _NEAREST)
        if target.is_norm and len(target.names) == 1:
            biases = (
                self._biases[other] for other in _around(self._used, now) if other in self._biases
            )
            others += [bias for bias in biases if bias.name not in trail.used]
            others = sorted(others, key=partial(_distance, now))[:_NEAREST]
        for size in _sizes_like(target):
            alike = [
                unit for unit in _around(self._by_size.get(size, []), now) if unit not in others
            ]
            others += _nearest(alike, now, is_free, 3)
        if target.is_norm and not target.calls and len(target.shape) > 1:
            # One model may read its class token long before the other does.
            twins = _nearest(self._bare.get(target.shape, []), now, is_free, 1)
            others = list(dict.fromkeys([*twins, *others]))
        others += [unit for unit in self._tables if trail.is_spent(unit) and unit not in reading]
        return [*siblings, *(Donor(unit, (), trail.is_spent(unit)) for unit in others)]

    def input_gap(self, call: LayerCall | None, tolerance: float) -> float:
        """Return the gap between a call's input and the nearest value that the source computed."""
        if call is None or call.input is None:
            return inf
        near = self._values.near(call.input, tolerance) or self.source.values
        return smallest_gap([call.input], near)

    def norm_after(self, unit: Unit) -> Unit | None:
        """Return the batch norm that reads a unit's output just as it is."""
        outputs = [output for call in unit.calls[:1] for output in call.outputs]
        for other in self._near(unit, 1):
            entering = [call.input for call in other.calls[:1] if call.input]
            if other.count(VARIANCE) and smallest_gap(entering, outputs) == 0:
                return other
        return None

    def channels(self, unit: Unit, direction: int) -> list[int]:
        """Return the channels of images that come just before (-1) or after (1) a flat layer."""
        if not any(call.input and len(call.input.shape) == 2 for call in unit.calls[:1]):
            return []
        axes = (-1, 1) if self.source.convention.channels_last else (1, -1)
        calls = [call for other in self._near(unit, direction) for call in other.calls[:1]]
        seen = [call.input if direction > 0 else next(iter(call.outputs), None) for call in calls]
        return [
            fingerprint.shape[axis]
            for axis in axes
            for fingerprint in seen
            if fingerprint and len(fingerprint.shape) > 2
        ]

    def _near(self, unit: Unit, direction: int) -> list[Unit]:
        at = (unit.time or 1) - 1
        return (
            self._used[at + 1 : at + 1 + _AROUND]
            if direction > 0
            else self._used[:at][::-1][:_AROUND]
        )


def _inner_input(target: Unit, trail: Trail) -> Fingerprint | None:
    """Return the input of a separable convolution's second kernel, from the source's run."""
    before, source = trail.steps[-1].choice.unit if trail.steps else None, trail.last_source
    is_chained = (
        before and before.owner is target.owner and "separable" in target.owner.kind.lower()
    )
    return source.calls[0].outputs[0] if is_chained and source and source.is_seen else None


def _sizes_like(target: Unit) -> list[int]:
    """Return the sizes that a unit's source may have. A table may differ by a few rows."""
    shifts = range(1, MOST_SKIPPED + 1) if len(target.shape) == 2 else ()
    others = [sign * rows * target.shape[1] for rows in shifts for sign in (1, -1)]
    return [target.size + more for more in (0, *others)]


def _around(units: list[Unit], now: int) -> list[Unit]:
    """Return the units whose first use is within reach of `now`. They are sorted by that."""
    at = bisect_left(units, now, key=lambda unit: unit.time or 0)
    return units[max(at - _REACH, 0) : at + _REACH]


def _nearest(units: list[Unit], now: int, is_free: Callable[[Unit], bool], most: int) -> list[Unit]:
    return sorted(filter(is_free, _around(units, now)), key=partial(_distance, now))[:most]


def _distance(now: int, unit: Unit) -> float:
    ahead = (unit.time or 0) - now
    return ahead if ahead >= 0 else -ahead * (_PAST_LAYER if unit.calls else _PAST_PARAMETER)
