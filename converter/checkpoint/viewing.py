"""The views that a user asks for, laid over a source as it is opened."""

from typing import NamedTuple

from ..tensors.dtypes import DType
from .weights import Weights


class Views(NamedTuple):
    """How the stored tensors become the model's weights."""

    dequantize: bool = False
    adapter: str | None = None  # a path or a URL
    dtype: DType | None = None  # computed weights are rounded straight to it
    allow_overflow: bool = False


def viewed(source: Weights, views: Views) -> Weights:
    """An adapter can only be merged into plain weights, so it dequantises its base."""
    if not views.dequantize and views.adapter is None:
        return source
    from .views.dequantising import model as dequantising

    if views.dequantize or dequantising.is_needed(source):
        source = dequantising.dequantised(source, views.dtype, views.allow_overflow)
    if views.adapter is not None:
        from .views.merging import model as merging

        source = merging.merged(source, views.adapter, views.dtype, views.allow_overflow)
    return source
