"""Puts the tensors that a view has made in the place of a source's own."""

from collections.abc import Mapping

from ...common.errors import UsageError
from ...tensors import tree
from ...tensors.tensor import Tensor
from ..weights import Weights


def replaced(
    source: Weights, tensors: dict[str, Tensor], dropped: Mapping[str, str], flag: str
) -> Weights:
    """`dropped` says why stored tensors went into none of the new ones."""
    selection = source.selection
    is_flat = all(isinstance(child, Tensor) for _, child in tree.children(selection.node))
    if source.is_everything and not is_flat:
        raise UsageError(
            f"{flag} works on one model, but --select . keeps the checkpoint's own nesting.",
            "Select the model's weights.",
        )
    others = {**selection.others, **dropped}
    return source._replace(
        selection=selection._replace(node=tensors, tensors=tensors, others=others)
    )
