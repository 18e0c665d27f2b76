"""For `--resize`: which of the source's layers has the first rows of one of the target's."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..common.errors import MappingError
from ..common.text import flag
from ..planning.by_links.links import Link
from .units import BIAS, Traced, Unit


def resized(
    models: tuple[Traced, Traced], units: Collection[Unit], used: Collection[str]
) -> Iterator[Link]:
    """From the only layer that is not `used`, plays the same part, and differs in one size."""
    source, target = models
    is_turned = source.convention.turns("linear") != target.convention.turns("linear")
    taken = set(used)
    for unit in units:
        turns = is_turned and len(unit.shape) == 2 and not unit.is_table
        same_shapes = {own.shape for own in target.units if own.is_table and unit.is_table}
        fitting = {
            own.name: own
            for own in source.units
            if own.name not in taken and _plays_the_part(own, unit, turns)
            if own.shape not in same_shapes - {unit.shape}
        }
        if len(fitting) > 1 and unit.name not in fitting:
            raise MappingError(
                f"--resize {unit.name}: its rows could be those of {' or of '.join(fitting)}.",
                f"Leave out the others with --drop, or pass {flag('reinit', unit.name)}.",
            )
        if other := fitting.get(unit.name) or next(iter(fitting.values()), None):
            taken.add(other.name)
            yield Link(unit.name, (other.name,), write="a b -> b a" if turns else "")
            if unit.count(BIAS) and other.count(BIAS):
                yield Link(unit.names[BIAS], (other.names[BIAS],))


def _plays_the_part(source: Unit, target: Unit, turns: bool) -> bool:
    shape = source.shape[:: -1 if turns else 1]
    if len(shape) != len(target.shape) or sum(a != b for a, b in zip(shape, target.shape)) > 1:
        return False
    return (source.is_table, source.time is None) == (target.is_table, target.time is None)
