"""Orders of a layer's rows or columns that differ between programs, though no shape shows it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations
from math import isqrt
from typing import Literal, NamedTuple

from ...planning.layers.images import fitting_channels
from ...planning.links.link import Link
from ...tensors.boxes import Shape

_USUAL_GATES = {(1, 0, 2)}  # a GRU's reset and update gates change places


class Style(NamedTuple):
    """One reordering. The plain style changes nothing."""

    kind: Literal["", "gates", "rotary", "pixels", "columns"] = ""
    size: int = 0  # of a head; or the channels of a flattened image
    is_backwards: bool = False
    gates: Shape = ()

    def fits(self, rows: int) -> bool:
        """Whether it can reorder so many rows."""
        return rows % (len(self.gates) or self.size or 1) == 0

    def applied(self, link: Link, rows: int, is_matrix: bool) -> Link:
        """A link whose rows come first, with this reordering in it."""
        if self.kind in ("", "gates") or (self.kind == "columns" and not is_matrix):
            return link._replace(gates=self.gates)
        if self.kind != "rotary":
            axes, size = ["(channels p)", "(p channels)"], ("channels", self.size)
        elif rows > self.size:
            axes, size = ["(turned 2 d)", "(turned d 2)"], ("turned", rows // self.size)
        else:
            axes, size = ["(2 d)", "(d 2)"], None
        text = self._pattern(axes, is_matrix)
        return link._replace(reorder=text, sizes=(*link.sizes, size) if size else link.sizes)

    def applied_to_parts(self, link: Link, is_matrix: bool) -> Link:
        """Of a fused layer, only the queries and the keys are rotated. Their heads may differ."""
        text = self._pattern(["(h 2 pairs)", "(h pairs 2)"], is_matrix)
        sizes = (*link.sizes, ("pairs", self.size // 2))
        return link._replace(reorder=text, reordered_parts=2, sizes=sizes)

    def _pattern(self, axes: list[str], is_matrix: bool) -> str:
        form = "r {}" if self.kind == "columns" else "{} c" if is_matrix else "{}"
        return " -> ".join(map(form.format, axes[:: -1 if self.is_backwards else 1]))


PLAIN = Style()


def divisors(number: int) -> list[int]:
    """All but 1, from the smallest."""
    low = [own for own in range(1, isqrt(number) + 1) if number % own == 0]
    return sorted({*low, *(number // own for own in low)} - {1})


def gate_styles(rows: int) -> Iterator[tuple[float, Style]]:
    """Each order of a GRU's three gates or an LSTM's four, with how unlikely it is."""
    for count in (3, 4):
        for gates in permutations(range(count)) if rows % count == 0 else ():
            if moved := sum(gate != at for at, gate in enumerate(gates)):
                cost = 0.15 if gates in _USUAL_GATES else 0.3 * moved + 0.05 * (gates[0] == 0)
                yield cost, Style("gates", gates=gates)


def rotary_styles(rows: int, hints: list[int]) -> Iterator[tuple[float, Style]]:
    """A head's rows hold two halves in one program, and neighbouring pairs in the other."""
    likely = {size for hint in hints if rows % hint == 0 for size in (hint, rows // hint)}
    for size in divisors(rows):
        if size % 2 == 0 and 4 <= size <= 256:
            for is_backwards in (False, True):
                yield 1.0 if size in likely else 2.0, Style("rotary", size, is_backwards)


def pixel_styles(
    kind: Literal["pixels", "columns"], size: int, channels: list[int], from_last: bool
) -> list[Style]:
    """An image is flattened by channel in one program, and by pixel in the other."""
    square = [own for own in divisors(size) if isqrt(size // own) ** 2 == size // own]
    fitting = fitting_channels(size, [*channels, *square[::-1]]) if channels else []
    return [
        Style(kind, own, is_backwards)
        for is_backwards in (from_last, not from_last)
        for own in fitting
    ]
