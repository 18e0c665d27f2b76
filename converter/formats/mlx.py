"""MLX's safetensors files, which are tagged `mlx`.

A model of only linear layers, embeddings and norms has the same tensors in MLX as in torch, and
mlx-lm gives it transformers' names and config. Such a file counts as torch's.
"""

import re
from collections.abc import Mapping

from ..common.records import Config
from ..tensors.tensor import Tensor
from ..tensors.values import Value
from .checkpoint import Checkpoint, Restored

TAG = "mlx"
# Of layers that the two frameworks store under other names, in either's spelling.
_STORED_OTHERWISE = re.compile(
    r"(^|\.)(query_proj\.weight|Wx|Wxh|running_mean|(in|q)_proj_weight|weight_ih_l0)$"
)
_STACKED_EXPERTS = re.compile(r"(^|\.)(switch_\w+|experts)\.")


def stores_as_torch(tensors: Mapping[str, Tensor]) -> bool:
    """Return whether a model of either framework has no layer that the other stores otherwise."""
    return not any(
        (len(tensor.shape) > 2 and name.endswith("weight")) or _STORED_OTHERWISE.search(name)
        for name, tensor in tensors.items()
    )


def describe(checkpoint: Checkpoint) -> None:
    """Set the convention of a file that has MLX's tag."""
    checkpoint.convention = "torch" if stores_as_torch(checkpoint.tree) else TAG
    if any(map(_STACKED_EXPERTS.search, checkpoint.tree)):
        checkpoint.restore = _with_experts


def _with_experts(values: dict[str, Value], settings: Config) -> Restored:
    """A stack of experts has the rank and the name of a convolution's weight."""
    stacks = (
        n
        for n, value in values.items()
        if len(value.tensor.shape) > 1 and _STACKED_EXPERTS.search(n)
    )
    return Restored(values, TAG, dict.fromkeys(stacks, "parameter"))
