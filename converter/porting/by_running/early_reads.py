"""Parameters that `forward` reads together, and uses only later: their effects tell them apart."""

from collections.abc import Sequence
from itertools import groupby

from ...frameworks.processes import Refused
from .units import Traced, Unit
from .watched import ModelPair, Watched

_MOST_PROBED = 64  # parameters of one model, each of which costs a run


def partners_by_effect(pair: ModelPair) -> dict[Unit, Unit]:
    """Pair loose parameters of one size by the order in which they first change a layer's input."""
    source, target = map(_loose_by_size, pair.traced)
    sizes = [
        size
        for size, units in target.items()
        if len(source.get(size, ())) == len(units) <= _MOST_PROBED
        if _are_read_together(units) or _are_read_together(source[size])
    ]
    partners: dict[Unit, Unit] = {}
    for size in sizes:
        ours = _by_effect(pair.source, source[size], pair)
        partners.update(zip(_by_effect(pair.target, target[size], pair), ours))
    return partners


def _loose_by_size(model: Traced) -> dict[int, list[Unit]]:
    loose = [unit for unit in model.units if unit.time and not unit.calls and unit.owner.trained]
    loose.sort(key=lambda unit: (unit.size, unit.time))
    return {size: list(units) for size, units in groupby(loose, lambda unit: unit.size)}


def _are_read_together(units: Sequence[Unit]) -> bool:
    times = {unit.time or 0 for unit in units}
    return any(time + 1 in times for time in times)


def _by_effect(model: Watched, units: list[Unit], pair: ModelPair) -> list[Unit]:
    def effect(unit: Unit) -> float:
        is_source = model is pair.source
        own = pair.values[unit.name].tensor if is_source else model.weights[unit.name]
        try:
            return model.calls_before_effect(unit.name, own)
        except Refused:  # it checks for NaN
            return 0

    return sorted(units, key=effect)
