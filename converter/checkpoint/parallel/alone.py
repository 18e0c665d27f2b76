"""Tells by its contents that a file is one rank's, whatever it is called."""

from ...formats.checkpoint import Checkpoint
from . import megatron, zero


def describe(checkpoint: Checkpoint, name: str) -> None:
    """Mark a part as one, and take Megatron's settings from its file."""
    root, reason = checkpoint.tree, zero.why_partial(checkpoint.tree)
    if megatron.is_megatron(root):
        checkpoint.config = config = megatron.config_of(root)
        count = config.get("tensor_parallel_degree", 1) * config.get("pipeline_parallel_degree", 1)
        reason = f"is one of {count} ranks of a parallel model" if count > 1 else ""
    if reason:
        checkpoint.part = checkpoint.part or f"{name} {reason}"
