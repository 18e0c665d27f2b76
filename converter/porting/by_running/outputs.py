"""Whether the outputs of the two models' last runs agree."""

from collections.abc import Collection
from typing import NamedTuple

from ...common.lazy import Array
from ...live_models.layer_comparison import Comparer, Tolerance
from ...live_models.output_pairs import OutputRule, Pairs, at_the_top, name_of
from .watched import ModelPair

_NOISE = 30  # single values are about so many times noisier than fingerprints
_FAR = 0.1 / _NOISE


class Ending(NamedTuple):
    """What came of comparing the outputs."""

    agrees: bool
    gap: float
    differing: tuple[tuple[int, int], ...] = ()  # the pairs of outputs that do not agree
    by_value: tuple[tuple[int, int], ...] = ()  # pairs that no key or place tells, for the plan
    new: tuple[str, ...] = ()  # the source's outputs that were left out, as new layers feed them


class Outputs:
    """Compares them by one rule, for a target some of whose tensors may be new."""

    def __init__(self, pair: ModelPair, rule: OutputRule, new_tensors: Collection[str]) -> None:
        self._pair, self._rule, self._new_tensors = pair, rule, new_tensors
        source, target = pair.source.side, pair.target.side
        moves_channels = source.channels_last != target.channels_last
        self._comparer = Comparer(source.plan, Tolerance(0, 1, False), moves_channels)

    def compare(self, tolerance: float, may_be_new: bool) -> Ending:
        """Compare the outputs. With `may_be_new`, those of new or resized layers may differ."""
        source, target = self._pair.source, self._pair.target
        expected, actual = source.outputs(), target.outputs()
        is_by_value = self._rule.may_lack and not self._rule.chosen
        pairs = self._rule.pair(source.paths, target.paths).pairs
        by_value: tuple[tuple[int, int], ...] = ()
        if is_by_value and (nearest := self._by_value(expected, actual)):
            by_value = nearest
            pairs = self._rule._replace(stated=nearest).pair(source.paths, target.paths).pairs
        gaps = {(a, b): self._gap(expected[a], actual[b]) for a, b in pairs}
        names, most = list(map(name_of, source.paths)), min(tolerance, _FAR)
        new: Pairs = []
        if may_be_new and max(gaps.values(), default=0.0) > most:
            fed = self._fed_by_new_layers()
            new = [(a, b) for a, b in pairs if b in fed or expected[a].size != actual[b].size]
        kept = {pair: gap for pair, gap in gaps.items() if pair not in new}
        if max(kept.values(), default=0.0) <= most and pairs:
            exempt = tuple(names[at] for at, _ in new)
            return Ending(True, max(kept.values(), default=0.0), by_value=by_value, new=exempt)
        if not kept:
            return Ending(False, 1.0)
        differing, gap = tuple(pair for pair in kept if kept[pair] > most), max(kept.values())
        return Ending(False, gap if gap < _FAR else 1.0, differing)

    def _gap(self, source: Array, target: Array) -> float:
        if not source.size and not target.size:
            return 0.0
        return self._comparer.gap(source, target, None).error / _NOISE

    def _by_value(self, expected: list[Array], actual: list[Array]) -> tuple[tuple[int, int], ...]:
        """Pair the nearest of two libraries' outputs, counted as a plan counts them."""
        sides = self._pair.source, self._pair.target
        source, target = (at_the_top(list(enumerate(side.paths))) for side in sides)
        gaps = sorted(
            (self._gap(expected[output[0]], actual[other[0]]), a, b)
            for a, output in enumerate(source)
            for b, other in enumerate(target)
        )
        pairs: dict[int, int] = {}
        for _, a, b in gaps:
            if a not in pairs and b not in pairs.values():
                pairs[a] = b
        return tuple(sorted(pairs.items()))

    def _fed_by_new_layers(self) -> Collection[int]:
        """Return the outputs that new layers feed. A resized table changes none."""
        names = self._pair.target.traced.holders.keys() & self._new_tensors
        names -= self._pair.resized_tables
        fed = self._pair.outputs_fed_by(names)
        return range(len(self._pair.target.paths)) if fed is None else fed
