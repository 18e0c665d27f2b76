"""The views that a user asks for, laid over a source as it is opened."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..common.lazy import on_first_use
from ..tensors.dtypes import DType
from .weights import Weights

if TYPE_CHECKING:
    from .views.dequantising import model as dequantising
    from .views.merging import model as merging
else:  # both need numpy, which most conversions do without
    dequantising = on_first_use("converter.checkpoint.views.dequantising.model")
    merging = on_first_use("converter.checkpoint.views.merging.model")


class Views(NamedTuple):
    """How the stored tensors become the model's weights."""

    dequantize: bool = False
    adapter: str | None = None  # a path or a URL
    dtype: DType | None = None  # computed weights are rounded straight to it
    allow_overflow: bool = False


def viewed(source: Weights, views: Views) -> Weights:
    """An adapter can only be merged into plain weights, so it dequantises its base."""
    if views.dequantize or (views.adapter is not None and dequantising.is_needed(source)):
        source = dequantising.dequantised(source, views.dtype, views.allow_overflow)
    if views.adapter is not None:
        source = merging.merged(source, views.adapter, views.dtype, views.allow_overflow)
    return source
