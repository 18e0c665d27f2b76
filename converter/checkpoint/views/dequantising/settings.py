"""What a config says of a model's quantisation, whichever library wrote it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class WeightScheme:
    """How compressed-tensors stores the weights of one group of layers."""

    type: str | None = None
    num_bits: int | None = None
    group_size: int | None = None
    block_structure: list[int] | str | None = None
    symmetric: bool | None = None


@dataclass(frozen=True)
class _SchemeGroup:
    weights: WeightScheme | None = None


@dataclass(frozen=True)
class _Sparsity:
    format: str = "dense"


@dataclass(frozen=True)
class QuantisationSettings:
    """The entries that some scheme's reader needs."""

    quant_method: str | None = None
    bits: int | None = None
    w_bit: int | None = None
    group_size: int | None = None
    q_group_size: int | None = None
    mode: str | None = None
    checkpoint_format: str | None = None
    format: str | None = None
    version: str | float | None = None
    backend: str | None = None
    is_marlin_format: bool | None = None
    weight_block_size: list[int] | None = None
    config_groups: dict[str, _SchemeGroup] | None = None
    sparsity_config: _Sparsity | None = None
    # Of these it matters only whether they are set.
    dynamic: Any = None
    transform_config: Any = None

    @property
    def weight_schemes(self) -> list[WeightScheme]:
        """Those of compressed-tensors' groups."""
        return [group.weights for group in (self.config_groups or {}).values() if group.weights]
