"""What the user says of the models that are to be run."""

from __future__ import annotations

from typing import NamedTuple


class ModelRequest(NamedTuple):
    """With no models named, the registry's are used."""

    device: str = "auto"
    source_model: str | None = None  # FILE.py:FUNCTION
    target_model: str | None = None
    inputs: str | None = None  # a file of arrays
    input_shape: tuple[int, ...] | None = None
    seed: int = 0
    rtol: float | None = None
    atol: float | None = None
