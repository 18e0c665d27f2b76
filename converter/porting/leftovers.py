"""Units that found no partner. Advising --drop or --reinit for them could lose trained values."""

from collections.abc import Iterable

from ..planning.discarding import counterparts
from .units import AnyUnit


def likely_holders(
    units: Iterable[AnyUnit], others: Iterable[AnyUnit]
) -> dict[AnyUnit, list[AnyUnit]]:
    """Return, for unpaired units, the other model's unpaired units that may hold their values."""
    sizes, other_sizes = ({unit: unit.size for unit in side} for side in (units, others))
    return counterparts(sizes, other_sizes)
