"""For `--resize`: which of the source's layers has the first rows of one of the target's."""

from collections.abc import Collection, Mapping

from ...common.errors import MappingError
from ...common.text import flag
from ...planning.links.link import Link
from ...tensors.boxes import differing_axes
from .namesakes import StatedPair, namesakes
from .units import BIAS, Traced, Unit
from .unreached import GUESSED, NAMED


def resized(
    models: tuple[Traced, Traced],
    units: Collection[Unit],
    used: Collection[str],
    stated: Mapping[str, StatedPair],
) -> dict[Link, str]:
    """Return the links, each with why it is not proved, or with "" if both layers ran.

    The source is the layer of the same name, or else the only one that is not `used`, plays the
    same part, and differs in one size.
    """
    source, target = models
    is_turned = source.convention.turns("linear") != target.convention.turns("linear")
    taken, links = set(used), {}
    for unit in units:
        turns = is_turned and len(unit.shape) == 2 and not unit.is_table
        free = [donor for donor in source.units if donor.name not in taken]
        fitting = [donor for donor in free if _plays_the_part(donor, unit, turns)]
        if not (named := namesakes(unit, fitting, stated)):
            same_shapes = {
                other.shape for other in target.units if other.is_table and unit.is_table
            }
            fitting = [donor for donor in fitting if donor.shape not in same_shapes - {unit.shape}]
        # A tied tensor has several units.
        layers = {donor.name: donor for donor in named or fitting}
        if len(layers) > 1:
            pairs = [flag("pair", f"{name}={unit.name}") for name in layers]
            raise MappingError(
                f"--resize {unit.name}: its rows could be those of {' or of '.join(layers)}.",
                f"Say which, with {' or '.join(pairs[:4])}",
            )
        for other in layers.values():
            taken.add(other.name)
            reason = "" if unit.time else NAMED if named else GUESSED
            links[Link(unit.name, (other.name,), write="a b -> b a" if turns else "")] = reason
            if unit.count(BIAS) and other.count(BIAS):
                links[Link(unit.names[BIAS], (other.names[BIAS],))] = reason
    return links


def _plays_the_part(source: Unit, target: Unit, turns: bool) -> bool:
    shape = source.shape[:: -1 if turns else 1]
    if len(differing_axes(shape, target.shape)) > 1:
        return False
    return (source.is_table, source.time is None) == (target.is_table, target.time is None)
