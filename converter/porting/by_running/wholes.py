"""The options in which one unit of the source gives a unit of the target all its values."""

from collections.abc import Callable, Iterator
from functools import partial

from ...planning.links.link import Link
from ..axes import Pattern
from . import fusions, linking, styles
from .donors import MOST_SKIPPED, Donor
from .linking import Way
from .situation import UNUSUAL_AXES, Ranked, Situation
from .trail import Option, Trail
from .units import BIAS, MEAN, VARIANCE, Unit

# Costs of options, where 0 is that of the plain one.
_BARE_AXES = 0.15  # for another order of a loose matrix's axes, which no convention prescribes
_MIRRORED = 0.05  # for a transposed convolution's kernel read back to front
_UNUSUAL = 0.3  # for a shifted table, a norm's reordered rows, or each tensor that a norm lacks
_RARE = 0.5  # for reordered columns, or a batch norm that one model has folded


def matrices(at: Situation, donor: Donor) -> Iterator[Option]:
    """Yield the options that take a matrix or a kernel from one whole source."""
    unit, source = at.unit, donor.unit
    if source.is_norm or source.size != unit.size:
        return
    biases = {unit.count(BIAS), source.count(BIAS)} - {0}
    if len(biases) > 1 and not (unit.twin and source.twin):
        return
    moves, pairs = at.moves(source), at.facings(source)
    loses_bias = source.count(BIAS) and not unit.count(BIAS)
    is_again = donor.is_spent and not donor.calls  # an embedding, as the output layer
    expected = () if loses_bias or is_again else donor.outputs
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
            (cost + _MIRRORED, partial(linking.mirrored, make, unit, pixels)) for cost, make in ways
        ]
    channels = at.donors.channels(source, -1)
    for pair in pairs:
        for style in styles.pixel_styles(
            "columns", pair.source.columns, channels, at.from_channels_last
        ):
            ways += at.ways_by_rows(
                option._replace(style=style), [pair._replace(cost=_RARE + pair.cost)]
            )
    yield from at.offered(option, ways, expected)
    yield from at.with_loose_bias(option, ways)
    yield from at.styled(option, pairs, expected)
    yield from fusions.regroupings(at, source, expected)
    norm = at.donors.norm_after(source)
    if norm and len(norm.names) == 4 and unit.count(BIAS) and at.is_seen:
        outputs = tuple(output for call in norm.calls for output in call.outputs)
        folded = partial(linking.folding, unit, source, norm, moves)
        yield Option(_RARE, "folded", (source, norm), folded, outputs)


def shifted_tables(at: Situation, donor: Donor) -> Iterator[Option]:
    """Yield the option for a position table that starts a row or two earlier or later."""
    unit, source = at.unit, donor.unit
    are_matrices = len(unit.shape) == len(source.shape) == 2 and unit.shape[1] == source.shape[1]
    skip = source.shape[0] - unit.shape[0] if are_matrices and len(unit.names) == 1 else 0
    if 0 < abs(skip) <= MOST_SKIPPED and len(source.names) == 1:
        way: Way = (Link(unit.name, (source.name,), skip=skip),)
        option = Option(_UNUSUAL, "shifted", (source,), tuple)
        yield from at.offered(option, [(0.0, lambda: way)], donor.outputs)


def norms(at: Situation, donor: Donor) -> Iterator[Option]:
    """Yield the options for a norm, or for a parameter of one axis."""
    unit, source = at.unit, donor.unit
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
    channels = at.donors.channels(source, -1)
    images = styles.pixel_styles("pixels", size, channels, at.from_channels_last)
    ways += [
        (_UNUSUAL, partial(linking.by_roles, unit, source, Pattern(), style))
        for style in dict.fromkeys([*at.recent_styles, *images])
        if at.trail.last_source and style.kind in ("rotary", "pixels") and style.fits(size)
    ]
    cost = _UNUSUAL * len(unit.names.keys() ^ source.names.keys())
    yield from at.offered(Option(cost, "norm", (source,), tuple), ways, donor.outputs)


def buffers(at: Situation) -> Iterator[Option]:
    """Yield the option that copies a computed buffer from the source's nearest one."""
    alike = [buffer for buffer in at.donors.source.buffers if buffer.size == at.unit.size]
    for source in sorted(alike, key=lambda buffer: abs((buffer.time or 0) - at.trail.now))[:1]:
        ways: Ranked = [
            (UNUSUAL_AXES * bool(rank), partial(linking.by_axes, at.unit, source, moved))
            for rank, moved in enumerate(at.moves(source))
        ]
        # It names no source, since taking it says nothing of how far the source's run has got.
        yield from at.offered(Option(0.0, "buffer", (), tuple), ways, ())


def neutral_norms(at: Situation) -> Iterator[Option]:
    """Yield the option for a batch norm that the source has folded into the layer before."""
    unit, before = at.unit, at.trail.last_source
    if VARIANCE in unit.names and before and not at.donors.norm_after(before):
        way = linking.neutral_norm(unit, _owed_bias(at.trail, unit.count(VARIANCE)))
        outputs = tuple(output for call in before.calls for output in call.outputs[:1])
        if outputs and not before.is_norm:
            yield Option(_RARE, "neutral", (), lambda: [way], outputs, has_input=True)


def _owed_bias(trail: Trail, size: int) -> str | None:
    """Return the bias of the source's last layer, if the target's layer had no place for it."""
    before = trail.last_source
    if before and before.count(BIAS) == size and before.names[BIAS] not in trail.used:
        return before.names[BIAS]
    return None


def _absorbing(make: Callable[[], Way], unit: Unit, bias: str) -> Way:
    return linking.absorbing(make(), unit, bias)
