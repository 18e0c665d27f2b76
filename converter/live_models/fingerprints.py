"""Tells whether two tensors hold the same values, from a few sums of each.

The comparison ignores the order of the values, so NCHW equals NHWC. It also ignores zeros and
repetition, so padding changes nothing, and nor does a table that is computed once for each row.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from ..common.records import Json
from ..tensors.boxes import Shape

_Item = TypeVar("_Item")


class Fingerprint(NamedTuple):
    """`frameworks/child/fingerprints.py` takes it."""

    shape: Shape
    is_float: bool
    lowest: float
    highest: float
    sums: tuple[float, ...]  # of |x|, x, x * x and x * |x|

    @classmethod
    def of(cls, reply: Json) -> Fingerprint:
        """Make a fingerprint from a runner's reply."""
        ends = reply["lowest"], reply["highest"]
        return cls(tuple(reply["shape"]), reply["is_float"], *ends, tuple(reply["sums"]))

    def gap(self, other: Fingerprint) -> float:
        """Return roughly the share by which the values differ, or infinity for a NaN."""
        if not math.isfinite(self.sums[2] + other.sums[2]):
            return math.inf
        if not (self.sums[2] and other.sums[2]):
            return 0.0 if self.sums[2] == other.sums[2] else 1.0
        largest = self.largest
        (size, total, square, signed), others = self.sums, other.sums
        return max(
            abs(self.lowest - other.lowest) / largest,
            abs(self.highest - other.highest) / largest,
            abs(total / size - others[1] / others[0]),
            abs(signed / square - others[3] / others[2]),
            abs(1 - (others[2] / others[0]) / (square / size)),
        )

    def rectified(self) -> Fingerprint:
        """Return the fingerprint of the same values after a ReLU."""
        size, total, square, signed = self.sums
        first, second = (size + total) / 2, (square + signed) / 2
        return self._replace(lowest=0.0, sums=(first, first, second, second))

    @property
    def largest(self) -> float:
        """The size of the value that is farthest from 0."""
        return max(-self.lowest, self.highest)


class Index(Generic[_Item]):
    """Finds items by their fingerprints, without a look at each, so that depth costs no more."""

    def __init__(self, items: Iterable[tuple[Fingerprint, _Item]]) -> None:
        finite = (item for item in items if math.isfinite(item[0].sums[2]))
        self._items = sorted(finite, key=lambda item: item[0].largest)
        self._sizes = [fingerprint.largest for fingerprint, _ in self._items]

    def near(self, wanted: Fingerprint, most: float) -> list[_Item]:
        """Return the items whose gap to `wanted` is at most `most`."""
        start = bisect_left(self._sizes, wanted.largest * (1 - 2 * most))
        stop = bisect_right(self._sizes, wanted.largest * (1 + 2 * most))
        return [
            item for fingerprint, item in self._items[start:stop] if fingerprint.gap(wanted) <= most
        ]


def joined(parts: Sequence[Fingerprint]) -> Fingerprint:
    """Return the fingerprint of a tensor that is made of these parts."""
    return parts[0]._replace(
        lowest=min(part.lowest for part in parts),
        highest=max(part.highest for part in parts),
        sums=tuple(map(sum, zip(*(part.sums for part in parts)))),
    )


def smallest_gap(group: Iterable[Fingerprint], other_group: Sequence[Fingerprint]) -> float:
    """Return the smallest gap between any fingerprint of one group and any of the other."""
    return min(
        (fingerprint.gap(other) for fingerprint in group for other in other_group), default=math.inf
    )
