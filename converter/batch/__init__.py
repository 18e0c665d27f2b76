"""Many conversions: manifests, resuming, and local and Ray executors."""

from typing import Any


def __getattr__(name: str) -> Any:
    """`from converter.batch import batch` works as well as `from converter import batch`."""
    if name != "batch":
        raise AttributeError(name)
    from ..api import batch

    return batch
