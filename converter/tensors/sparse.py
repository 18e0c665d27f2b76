"""A sparse tensor as a dense one, made box by box from bounded runs of its entries."""

from math import prod

from ..common import limits
from ..common.errors import damaged
from ..common.lazy import Array, np
from . import boxes
from .boxes import Box, Shape
from .tensor import REORDERED_BLOCK, Tensor

_RUN = 1 << 17  # values that are looked at together


class Scattered(Tensor):
    """Zeros, but for `values` at `places`, which has a row for each of the leading axes.

    With `row_starts`, the first of those rows is left out: the entries lie row by row, and it says
    where each row's begin. Entries at one place add up.
    """

    def __init__(
        self, shape: Shape, places: Tensor, values: Tensor, row_starts: Tensor | None, label: str
    ) -> None:
        self.shape, self.dtype, self._label = shape, values.dtype, label
        self.inputs = (places, values, *filter(None, [row_starts]))
        self._rank = places.shape[0] + (row_starts is not None)
        fits = values.shape == (places.shape[1], *shape[self._rank :]) and self._rank <= len(shape)
        if not fits or (row_starts and row_starts.shape != (shape[0] + 1,)):
            raise damaged(label, "the parts of a sparse tensor do not fit its shape")
        limits.check_expansion(label, sum(part.nbytes for part in self.inputs), self.nbytes)
        self._spans: dict[int, tuple[int, int]] = {}  # each run's lowest and highest first index

    @property
    def order(self) -> Shape:
        return tuple(range(len(self.shape)))

    @property
    def block_size(self) -> int:
        return REORDERED_BLOCK // self.dtype.size  # each block may be a pass over the entries

    def read(self, box: Box, out: Array) -> None:
        values, rank = self.inputs[1], self._rank
        out[...] = 0
        dense = out.view(self.dtype.numpy)
        row_starts = self._row_starts()
        lowest, highest = np.array(box[:rank], "i8").reshape(rank, 2).T[..., None]
        step = max(1, _RUN // prod(self.shape[rank:]))
        for start in range(0, values.shape[0], step):
            span = self._spans.get(start)
            if span and (span[1] < box[0][0] or span[0] >= box[0][1]):
                continue
            run = (start, min(start + step, values.shape[0]))
            places = self._places(run, row_starts)
            inside = ((places >= lowest) & (places < highest)).all(axis=0)
            found = values.part((run, *box[rank:])).view(self.dtype.numpy)[inside]
            if rank:
                np.add.at(dense, tuple(places[:, inside] - lowest), found)
            else:
                dense += found.sum(axis=0, dtype=dense.dtype)

    def _row_starts(self) -> Array | None:
        if len(self.inputs) < 3:
            return None
        starts, count = self.inputs[2].numpy(), self.inputs[1].shape[0]
        if starts[0] != 0 or starts[-1] != count or (np.diff(starts) < 0).any():
            raise damaged(self._label, "the rows of a sparse tensor are out of order")
        return starts

    def _places(self, run: tuple[int, int], row_starts: Array | None) -> Array:
        stored = self.inputs[0]
        places = stored.part((boxes.whole(stored.shape)[0], run)).astype("i8")
        if row_starts is not None:
            rows = np.searchsorted(row_starts, np.arange(*run), "right") - 1
            places = np.vstack([rows, places])
        if ((places < 0) | (places >= np.array(self.shape[: self._rank], "i8")[:, None])).any():
            raise damaged(self._label, "an entry of a sparse tensor lies outside its shape")
        if self._rank:
            self._spans[run[0]] = int(places[0].min()), int(places[0].max())
        return places
