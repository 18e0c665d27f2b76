"""Tensors that their format decodes itself: quantised types, and sparse tensors."""

import re
from collections.abc import Iterator

from ....tensors.tensor import Encoded
from .stored import Plain, StoredModel

METHODS = ()
# A quantised module keeps its weight, and then its bias, in a module of their own.
_PACKED = re.compile(r"(.*\.)??_packed_params\.(_packed_weight|_packed_params\.[01])", re.DOTALL)


def weights(model: StoredModel) -> Iterator[Plain]:
    """Each under the name that the plain layer has for it."""
    for stored, tensor in model.tensors.items():
        name = stored
        if packed := _PACKED.fullmatch(stored):
            name = (packed[1] or "") + ("bias" if stored.endswith("1") else "weight")
        if isinstance(tensor, Encoded):
            yield Plain(name, tensor.decode(model.rounding(name)), (stored,))
        elif packed:
            yield Plain(name, tensor, (stored,))
