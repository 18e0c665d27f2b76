"""A few sums that stand for a tensor, in whatever order its values lie."""

from __future__ import annotations

from typing import Any

import numpy as np


def fingerprint(values: Any) -> dict[str, Any]:
    """The fields of `live_models.fingerprints.Fingerprint`, which compares them."""
    flat = values.astype("f8").ravel()
    sizes = np.abs(flat)
    with np.errstate(all="ignore"):
        sums = [sizes.sum(), flat.sum(), (sizes * sizes).sum(), (flat * sizes).sum()]
    return {
        "shape": list(values.shape),
        "is_float": values.dtype.kind == "f",
        "lowest": float(flat.min(initial=0)),
        "highest": float(flat.max(initial=0)),
        "sums": [float(sum) for sum in sums],
    }
