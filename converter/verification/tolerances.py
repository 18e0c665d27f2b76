"""How far two models' values may lie apart in a forward check."""

from ..live_models.layer_comparison import Tolerance
from ..live_models.live_model import Side
from ..live_models.request import ModelRequest

# docs/verification.md explains these. By the narrowest dtype that DST's weights were rounded to:
_OF_WEIGHTS = {"float16": 1e-2, "bfloat16": 8e-2, "float8_e4m3fn": 0.5, "float8_e5m2": 0.5}
# By the narrowest that either model computes in. These hold on average, since outliers are noisy:
_OF_COMPUTING = {"float16": 5e-2, "bfloat16": 0.2}
_FLOAT32 = 1e-5


def tolerance_for(target: Side, request: ModelRequest, *dtypes: str) -> Tolerance:
    """Return the user's tolerance, or one that allows for the casts and for `dtypes`."""
    plan = target.plan
    stored = {value.sources: value.tensor.dtype for value in plan.parity.source_values.values()}
    default = max(_OF_COMPUTING.get(dtype, _FLOAT32) for dtype in dtypes)
    is_narrow = default != _FLOAT32
    for name, tensor in target.weights.items():
        value = plan.outputs.get(name)
        if not value or not value.sources:
            continue
        is_cast = stored.get(value.sources, stored.get(value.sources[:1])) != tensor.dtype
        if is_cast or value.tensor.largest_update:  # a merge is rounded anew each time
            default = max(default, _OF_WEIGHTS.get(tensor.dtype.name, _FLOAT32))
    rtol, atol = request.rtol, request.atol
    if rtol is None and atol is None:
        return Tolerance(default, default, default == _FLOAT32, on_average=is_narrow)
    return Tolerance(default if rtol is None else rtol, default if atol is None else atol, False)
