"""numpy has no bfloat16, so Paddle hands it out as uint16, and such files keep that type."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..core.dtypes import BFLOAT16
from ..core.tensor import Stored, Tensor


def restored(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Paddle has no uint16 of its own, so every such tensor is meant."""
    return {
        name: t.retyped(BFLOAT16) if isinstance(t, Stored) and t.dtype.name == "uint16" else t
        for name, t in tensors.items()
    }


def suspect(tensors: Mapping[str, Tensor]) -> str | None:
    """A layer's tensor that is uint16, which no layer computes with."""
    found = (name for name, tensor in tensors.items() if tensor.dtype.name == "uint16")
    return next((name for name in found if re.search(r"(^|[._])(weight|bias)$", name)), None)
