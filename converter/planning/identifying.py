"""Recognises a checkpoint that is not being converted, such as a template or an output."""

from collections.abc import Mapping

from ..formats.checkpoint import Checkpoint
from ..registry.index import Registry
from ..tensors.tensor import Tensor
from ..tensors.values import stored_values
from .layouts.match import Evidence, Match
from .layouts.recognition import Recogniser
from .named_mapping import named_mapping
from .request import MappingChoice


def identify(
    checkpoint: Checkpoint, tensors: Mapping[str, Tensor], choice: MappingChoice | None = None
) -> list[Match]:
    """Return the layouts that a checkpoint fits best."""
    choice, registry = choice or MappingChoice(), Registry()
    evidence = Evidence(
        checkpoint.convention, checkpoint.config, dict(choice.settings), checkpoint.owns_folder
    )
    architecture = named_mapping(choice, registry).architecture
    weights = {n: t for n, t in tensors.items() if n not in checkpoint.training_state}
    recogniser = Recogniser(checkpoint, evidence, registry, architecture)
    return recogniser.find(stored_values(weights), under_any_prefix=True).matches
