"""Parameters that `forward` reads together, and uses only later: their effects tell them apart."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

from ...frameworks.processes import Refused
from .units import Traced, Unit
from .watched import ModelPair, Watched

_MOST_PROBED = 32  # parameters of one model, each of which costs a run


def partners_by_effect(pair: ModelPair) -> dict[Unit, Unit]:
    """Pair loose parameters of one size by the order in which they first change a layer's input."""
    source, target = map(_loose_by_size, pair.traced)
    partners: dict[Unit, Unit] = {}
    probed = 0
    for size, units in target.items():
        others = source.get(size, [])
        is_in_doubt = _are_read_together(units) or _are_read_together(others)
        if is_in_doubt and len(others) == len(units) <= _MOST_PROBED - probed:
            probed += len(units)
            ours, theirs = (
                _by_effect(pair.source, others, pair),
                _by_effect(pair.target, units, pair),
            )
            if list(map(len, ours)) == list(map(len, theirs)):
                partners.update((b[0], a[0]) for a, b in zip(ours, theirs) if len(a) == 1)
    return partners


def _loose_by_size(model: Traced) -> dict[int, list[Unit]]:
    loose = [unit for unit in model.units if unit.time and not unit.calls and unit.owner.trained]
    loose.sort(key=lambda unit: (unit.size, unit.time))
    return {size: list(units) for size, units in groupby(loose, lambda unit: unit.size)}


def _are_read_together(units: Sequence[Unit]) -> bool:
    times = {unit.time or 0 for unit in units}
    return any(time + 1 in times for time in times)


def _by_effect(model: Watched, units: list[Unit], pair: ModelPair) -> list[list[Unit]]:
    """Return the units in the order of their effects. Those of one layer are together."""

    @cache
    def effect(unit: Unit) -> float:
        is_source = model is pair.source
        own = pair.values[unit.name].tensor if is_source else model.weights[unit.name]
        try:
            return model.calls_before_effect(unit.name, own)
        except Refused:  # it checks for NaN
            return 0

    return [list(alike) for _, alike in groupby(sorted(units, key=effect), effect)]
