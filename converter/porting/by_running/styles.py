"""Orders of a layer's rows or columns that differ between programs, though no shape shows it."""

from collections.abc import Iterator
from itertools import permutations
from math import isqrt
from typing import Literal, NamedTuple

from ...planning.layers.images import fitting_channels
from ...planning.links.link import Link
from ...tensors.boxes import Shape

_USUAL_GATES = {(1, 0, 2)}  # a GRU's reset and update gates change places
_USUAL_GATES_COST, _EACH_GATE = 0.15, 0.3  # the cost of that order, or of each gate moved otherwise
_FIRST_GATE_STAYS = 0.05  # added to break ties, since the first gate is usually among the moved
_LIKELY_HEAD, _OTHER_HEAD = 1.0, 2.0  # the cost of a rotary head size that the models state, or not


class Style(NamedTuple):
    """One reordering. The plain style changes nothing."""

    kind: Literal["", "gates", "rotary", "pixels", "columns"] = ""
    size: int = 0  # of a head; or the channels of a flattened image
    is_backwards: bool = False
    gates: Shape = ()

    def fits(self, rows: int) -> bool:
        """Return whether the style can reorder so many rows."""
        return rows % (len(self.gates) or self.size or 1) == 0

    def applied(self, link: Link, rows: int, is_matrix: bool) -> Link:
        """Return the link with this reordering added. The link's rows must come first."""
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
        """Return the link of a fused layer with its query and key rows reordered."""
        text = self._pattern(["(h 2 pairs)", "(h pairs 2)"], is_matrix)
        sizes = (*link.sizes, ("pairs", self.size // 2))
        return link._replace(reorder=text, reordered_parts=2, sizes=sizes)

    def _pattern(self, axes: list[str], is_matrix: bool) -> str:
        form = "r {}" if self.kind == "columns" else "{} c" if is_matrix else "{}"
        return " -> ".join(map(form.format, axes[:: -1 if self.is_backwards else 1]))


PLAIN = Style()


def divisors(number: int) -> list[int]:
    """Return the divisors of a number except 1, in ascending order."""
    low = [divisor for divisor in range(1, isqrt(number) + 1) if number % divisor == 0]
    return sorted({*low, *(number // divisor for divisor in low)} - {1})


def gate_styles(rows: int) -> Iterator[tuple[float, Style]]:
    """Yield each order of a GRU's three gates or an LSTM's four, with its cost."""
    for count in (3, 4):
        for gates in permutations(range(count)) if rows % count == 0 else ():
            if moved := sum(gate != at for at, gate in enumerate(gates)):
                cost = _EACH_GATE * moved + _FIRST_GATE_STAYS * (gates[0] == 0)
                yield (
                    _USUAL_GATES_COST if gates in _USUAL_GATES else cost,
                    Style("gates", gates=gates),
                )


def rotary_styles(rows: int, hints: list[int]) -> Iterator[tuple[float, Style]]:
    """Yield the reorderings between rotary halves and rotary pairs, with their costs."""
    likely = {size for hint in hints if rows % hint == 0 for size in (hint, rows // hint)}
    for size in divisors(rows):
        if size % 2 == 0 and 4 <= size <= 256:
            for is_backwards in (False, True):
                yield (
                    _LIKELY_HEAD if size in likely else _OTHER_HEAD,
                    Style("rotary", size, is_backwards),
                )


def pixel_styles(
    kind: Literal["pixels", "columns"], size: int, channels: list[int], from_last: bool
) -> list[Style]:
    """Return the reorderings between an image flattened by channel and one by pixel."""
    square = [
        divisor for divisor in divisors(size) if isqrt(size // divisor) ** 2 == size // divisor
    ]
    fitting = fitting_channels(size, [*channels, *square[::-1]]) if channels else []
    return [
        Style(kind, count, is_backwards)
        for is_backwards in (from_last, not from_last)
        for count in fitting
    ]
