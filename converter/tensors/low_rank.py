"""A matrix with a low-rank update added, computed stripe by stripe."""

import threading
from functools import cached_property
from typing import Any

from ..common.lazy import Array, np, threadpoolctl
from . import boxes, kernel
from .boxes import Box, Shape
from .computed import cast
from .dtypes import FLOAT32
from .tensor import STRIPE, Tensor


class _OneBlasThread:
    """While any of our threads multiplies, BLAS uses no others. They would spin on our cores."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        return threadpoolctl.ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._libraries.limit(limits=1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


class Updated(Tensor):
    """base + scale * left @ right, in float32."""

    def __init__(self, base: Tensor, left: Tensor, right: Tensor, scale: float) -> None:
        self.inputs = tuple(cast(factor, FLOAT32, "", True) for factor in (base, left, right))
        self.dtype, self.shape, self._scale = FLOAT32, base.shape, scale

    @property
    def order(self) -> Shape:
        return 0, 1

    @property
    def largest_update(self) -> float:
        _, left, right = self.inputs
        rows, columns = np.linalg.norm(left.numpy(), axis=1), np.linalg.norm(right.numpy(), axis=0)
        return float(abs(self._scale) * rows.max(initial=0) * columns.max(initial=0))

    def read(self, box: Box, out: Array) -> None:
        base, left, right = self.inputs
        rank = (0, left.shape[1])
        widest = max(1, STRIPE // left.shape[1])  # so that neither factor's part grows large
        for start in range(*box[1], widest):
            columns = (start, min(start + widest, box[1][1]))
            factor = right.part((rank, columns))
            for stripe in boxes.cut((box[0], columns), STRIPE // 4):
                part = out[boxes.within(stripe, box)]
                values = part if part.flags.c_contiguous else np.empty(part.shape, "f4")
                base.read(stripe, values)
                used = factor[:, stripe[1][0] - start : stripe[1][1] - start]
                with _one_blas_thread:
                    values += (left.part((stripe[0], rank)) * np.float32(self._scale)) @ used
                if values is not part:
                    kernel.copy(part, values)
