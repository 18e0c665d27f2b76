"""The options in which one unit of the source gives a unit of the target all its values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from ...planning.links.link import Link
from ..axes import Pattern
from . import fusions, linking, styles
from .candidates import MOST_SKIPPED, Candidate
from .linking import Way
from .situation import UNUSUAL_AXES, Ranked, Situation
from .trail import Option, Trail
from .units import BIAS, MEAN, VARIANCE, TracedUnit

_BARE_AXES = 0.15  # no convention says how a matrix lies that is in no layer


def matrices(at: Situation, own: Candidate) -> Iterator[Option]:
    """For a unit that is no norm."""
    unit, source = at.unit, own.unit
    if source.is_norm or source.size != unit.size:
        return
    biases = {unit.count(BIAS), source.count(BIAS)} - {0}
    if len(biases) > 1 and not (unit.twin and source.twin):
        return
    moves, pairs = at.moves(source), at.facings(source)
    loses_bias = source.count(BIAS) and not unit.count(BIAS)
    is_again = own.is_spent and not own.calls  # an embedding, as the output layer
    expected = () if loses_bias or is_again else own.outputs
    option = Option(0.0, "whole", (source,), tuple)
    unusual = UNUSUAL_AXES if unit.calls and source.calls else _BARE_AXES
    ways: Ranked = [
        (unusual * bool(rank), partial(linking.by_axes, unit, source, moved))
        for rank, moved in enumerate(moves)
    ]
    if len(source.shape) > 2 and any("transpose" in u.owner.kind.lower() for u in (unit, source)):
        axes = tuple(range(len(source.shape)))  # some transposed convolutions mirror their kernels
        pixels = axes[:-2] if at.from_channels_last else axes[2:]
        ways += [
            (cost + 0.05, partial(linking.mirrored, make, unit, pixels)) for cost, make in ways
        ]
    channels = at.candidates.channels(source, -1)
    for pair in pairs:
        for style in styles.pixel_styles(
            "columns", pair.source.columns, channels, at.from_channels_last
        ):
            ways += at.ways_by_rows(
                option._replace(style=style), [pair._replace(cost=0.5 + pair.cost)]
            )
    yield from at.offered(option, ways, expected)
    yield from at.with_loose_bias(option, ways)
    yield from at.styled(option, pairs, expected)
    yield from fusions.regroupings(at, source, expected)
    norm = at.candidates.norm_after(source)
    if norm and len(norm.names) == 4 and unit.count(BIAS) and at.is_seen:
        outputs = tuple(output for call in norm.calls for output in call.outputs)
        folded = partial(linking.folding, unit, source, norm, moves)
        yield Option(0.5, "folded", (source, norm), folded, outputs)


def shifted_tables(at: Situation, own: Candidate) -> Iterator[Option]:
    """Some libraries count positions from 2, and keep rows before them that others lack."""
    unit, source = at.unit, own.unit
    are_matrices = len(unit.shape) == len(source.shape) == 2 and unit.shape[1] == source.shape[1]
    skip = source.shape[0] - unit.shape[0] if are_matrices and len(unit.names) == 1 else 0
    if 0 < abs(skip) <= MOST_SKIPPED and len(source.names) == 1:
        way: Way = (Link(unit.name, (source.name,), skip=skip),)
        option = Option(0.3, "shifted", (source,), tuple)
        yield from at.offered(option, [(0.0, lambda: way)], own.outputs)


def norms(at: Situation, own: Candidate) -> Iterator[Option]:
    """For a norm, or a parameter of one axis."""
    unit, source = at.unit, own.unit
    size = unit.size
    has_statistics = {MEAN in side.names for side in (unit, source)}
    if not source.is_norm or source.size != size or len(has_statistics) > 1:
        return
    ways: Ranked = [
        (UNUSUAL_AXES * bool(rank), partial(linking.by_roles, unit, source, moved))
        for rank, moved in enumerate(at.moves(source))
    ]
    if MEAN in unit.names and (bias := _owed_bias(at.trail, size)):
        ways[:0] = [(0, partial(_absorbing, make, unit, bias)) for _, make in ways]
    channels = at.candidates.channels(source, -1)
    images = styles.pixel_styles("pixels", size, channels, at.from_channels_last)
    ways += [
        (0.3, partial(linking.by_roles, unit, source, Pattern(), style))
        for style in dict.fromkeys([*at.recent_styles, *images])
        if at.trail.last_source and style.kind in ("rotary", "pixels") and style.fits(size)
    ]
    cost = 0.3 * len(unit.names.keys() ^ source.names.keys())
    yield from at.offered(Option(cost, "norm", (source,), tuple), ways, own.outputs)


def buffers(at: Situation) -> Iterator[Option]:
    """For a table made by a formula. One model may keep a copy in each block, and the other one."""
    alike = [own for own in at.candidates.source.buffers if own.size == at.unit.size]
    for source in sorted(alike, key=lambda own: abs((own.time or 0) - at.trail.now))[:1]:
        ways: Ranked = [
            (UNUSUAL_AXES * bool(rank), partial(linking.by_axes, at.unit, source, moved))
            for rank, moved in enumerate(at.moves(source))
        ]
        # It names no source, since taking it says nothing of how far the source's run has got.
        yield from at.offered(Option(0.0, "buffer", (), tuple), ways, ())


def neutral_norms(at: Situation) -> Iterator[Option]:
    """For a batch norm that the source has folded into the layer before it."""
    unit, before = at.unit, at.trail.last_source
    if VARIANCE in unit.names and before and not at.candidates.norm_after(before):
        way = linking.neutral_norm(unit, _owed_bias(at.trail, unit.count(VARIANCE)))
        outputs = tuple(output for call in before.calls for output in call.outputs[:1])
        if outputs and not before.is_norm:
            yield Option(0.5, "neutral", (), lambda: [way], outputs, has_input=True)


def _owed_bias(trail: Trail, size: int) -> str | None:
    """The bias of the source's last layer, if the target's layer had no place for it."""
    before = trail.last_source
    if before and before.count(BIAS) == size and before.names[BIAS] not in trail.used:
        return before.names[BIAS]
    return None


def _absorbing(make: Callable[[], Way], unit: TracedUnit, bias: str) -> Way:
    return linking.absorbing(make(), unit, bias)
