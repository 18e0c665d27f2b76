"""The options in which a layer holds several, as `qkv` does: on one side, or on both."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from math import gcd

from ...live_models.fingerprints import Fingerprint, joined
from ...tensors.boxes import Shape
from ..axes import Facing
from ..fusion import Fusion
from . import styles
from .donors import Donor
from .situation import NEXT_IN_TURN, Facings, Situation
from .trail import Option
from .units import BIAS, MEAN, Unit

MOST_PARTS = 4  # layers that one fused layer is usually made of, at most
_LIKELY_GROUPS, _OTHER_GROUPS = 0.5, 1.2  # for parts that alternate by a known head count, or not
_HALVES, _THIRDS, _FEWER_KEYS = 0.4, 0.6, 0.2  # for taking a layer to be fused of such parts
_FUSED = 0.2  # the cost of any split or join
_NEEDLESS = 1.5  # where a source would fit just as it is
_LIKELY = 1.0  # only cheaper options are offered in other styles too


def splits(at: Situation, donor: Donor) -> Iterator[Option]:
    """Yield the options that take the target's unit as one part of a fused source."""
    source = donor.unit
    if donor.is_spent or source.is_norm != at.unit.is_norm or MEAN in source.names:
        return
    base = _FUSED if source in at.trail.draws else _first_cost(at)
    pairs = [pair for pair in at.facings(source) if pair.source.rows > pair.target.rows]
    for sizes in dict.fromkeys((pair.source.rows, pair.target.rows) for pair in pairs):
        fitting = [pair for pair in pairs if (pair.source.rows, pair.target.rows) == sizes]
        for cost, fusion in _parts(at, source, *sizes):
            option = Option(base + cost, fusion, (source,), tuple, fusion=fusion)
            ways = at.ways_by_rows(option, fitting)
            yield from at.offered(option, ways, ())
            yield from at.with_loose_bias(option, ways)
            if option.cost < _LIKELY:
                yield from at.styled(option, fitting, ())


def _first_cost(at: Situation) -> float:
    waiting = [donor for donor in at.pool if not donor.is_spent]
    likely = [donor for donor in waiting if donor.calls and donor.unit.is_seen] or waiting[:1]
    size = at.unit.size
    offered = sum(donor.unit.size == size for donor in likely)
    # Beside a `qk` and a `v`, one of three layers fits as it is, and two do not.
    rivals = [sibling for sibling in at.target.siblings(at.unit) if sibling.size == size]
    needed = sum(rival.name not in at.trail.taken_by for rival in rivals)
    return _FUSED + _NEEDLESS * (offered >= max(needed, 1))


def _parts(at: Situation, source: Unit, whole: int, rows: int) -> Iterator[tuple[float, Fusion]]:
    """Yield the free parts of a fused source. The first part taken fixes the arrangement."""
    draws = at.trail.draws.get(source, [])
    taken = {draw.fusion.part for draw in draws}
    layouts = [(0.0, draw.fusion) for draw in draws[:1]] or [
        (NEXT_IN_TURN * rank + cost, Fusion(shares, groups))
        for rank, shares in enumerate(_shares(at, whole, rows))
        for cost, groups in _groupings(shares, at, source)
    ]
    for cost, fusion in layouts:
        free = [part for part, size in enumerate(fusion.rows) if size == rows and part not in taken]
        for rank, part in enumerate(free if sum(fusion.rows) == whole else ()):
            yield cost + NEXT_IN_TURN * rank, fusion._replace(part=part)


def _shares(at: Situation, whole: int, rows: int) -> list[Shape]:
    """Return the possible row counts of the parts: the target's siblings', or equal ones."""
    columns = at.unit.size // rows
    siblings = [
        sibling.size // columns for sibling in at.target.siblings(at.unit) if not sibling.is_norm
    ]
    found: list[Shape] = []
    for count in range(2, MOST_PARTS + 1):
        for sizes in combinations(siblings[:6], count):
            found += permutations(sizes) if sum(sizes) == whole and rows in sizes else ()
    if whole % rows == 0 and whole // rows <= 2 * MOST_PARTS:
        found.append((rows,) * (whole // rows))
    return list(dict.fromkeys(found))


def _groupings(rows: Shape, at: Situation, source: Unit) -> Iterator[tuple[float, int]]:
    """Yield each number of groups in which the parts may alternate, with its cost."""
    common, hints = gcd(*rows), at.hints(source)
    usual = _usual_groups(at, source)
    likely = {1, *hints, *(min(rows) // hint for hint in hints), common}
    for groups in (1, *styles.divisors(common)):
        yield (
            0.0 if groups == usual else _LIKELY_GROUPS if groups in likely else _OTHER_GROUPS,
            groups,
        )


def _usual_groups(at: Situation, source: Unit) -> int:
    """Return the expected number of groups: the experts between two stacks, or else 1."""
    are_stacks = source.is_stack and at.unit.is_stack and source.shape[0] == at.unit.shape[0]
    return source.shape[0] if are_stacks else 1


def joins(at: Situation) -> Iterator[Option]:
    """Yield the options that fuse several consecutive sources into the target's unit."""
    unit, rank = at.unit, 0
    if unit.is_norm and len(unit.names) > 1:
        return
    free = [
        donor
        for donor in at.pool
        if donor.unit not in at.trail.draws and donor.unit.is_norm == unit.is_norm
        if donor.unit.size < unit.size and (donor.calls or not at.has_siblings)
    ]
    free.sort(key=lambda donor: donor.unit.time or 0)
    for start in range(len(free)):
        for stop in range(start + 2, min(start + MOST_PARTS, len(free)) + 1):
            window = free[start:stop]
            if sum(donor.unit.size for donor in window) == unit.size:
                for option in _join(at, window):
                    placed = at.placed(option, window[0], rank)
                    yield placed._replace(has_input=all(donor.calls for donor in window))
                rank += 1


def _join(at: Situation, window: list[Donor]) -> Iterator[Option]:
    first, base = window[0].unit, _first_cost(at)
    outputs = [donor.outputs[0] for donor in window if donor.outputs]
    loses_bias = any(donor.unit.count(BIAS) for donor in window) and not at.unit.count(BIAS)
    expected = [joined(outputs)] if len(outputs) == len(window) and not loses_bias else []
    pairs = [pair for pair in at.facings(first) if pair.source.rows < pair.target.rows]
    for columns in dict.fromkeys(pair.source.columns for pair in pairs):
        if any(donor.unit.size % columns for donor in window):
            continue
        fitting = [pair for pair in pairs if pair.source.columns == columns]
        for order in permutations(range(len(window))):
            sources = tuple(window[part].unit for part in order)
            rows = tuple(source.size // columns for source in sources)
            for cost, groups in _groupings(rows, at, first):
                habit, fusion = ("join", order, groups), Fusion(rows, groups)
                option = Option(base + _moved(order) + cost, habit, sources, tuple, fusion=fusion)
                yield from _with_rotary(at, option, fitting, expected)


def _moved(order: Shape) -> float:
    return NEXT_IN_TURN * sum(a > b for a, b in combinations(order, 2))


def regroupings(at: Situation, source: Unit, expected: Sequence[Fingerprint]) -> Iterator[Option]:
    """Yield the options between two fused layers whose parts are arranged differently."""
    if at.unit.twin or source.twin or source.is_table:
        return
    entering = [call.input.shape for call in source.calls[:1] if call.input]
    pairs = [
        pair
        for pair in at.facings(source)
        if pair.source.rows == pair.target.rows > pair.source.columns > 1
        if all(pair.source.columns in shape for shape in entering)
    ]
    for facing in dict.fromkeys(pair.source for pair in pairs):
        fitting = [pair for pair in pairs if pair.source == facing]
        for cost, fusion in _regrouped(at, source, facing):
            cost += min(pair.cost for pair in fitting)
            option = Option(cost, fusion, (source,), tuple, fusion=fusion)
            yield from _with_rotary(at, option, fitting, expected)


def _regrouped(at: Situation, source: Unit, facing: Facing) -> Iterator[tuple[float, Fusion]]:
    """Yield the rearrangements of gate and up, or of query, key and value, with costs."""
    rows, columns, usual = facing.rows, facing.columns, _usual_groups(at, source)
    layouts: dict[Shape, float] = {(rows // 2,) * 2: _HALVES, (rows // 3,) * 3: _THIRDS}
    if rows <= 3 * columns:
        layouts[(columns, *((rows - columns) // 2,) * 2)] = _FEWER_KEYS
    for shares, base in layouts.items():
        if sum(shares) != rows:
            continue
        for order in permutations(range(len(shares))):
            for cost, groups in _groupings(shares, at, source):
                if groups == usual or len(shares) == 2 or not _moved(order):
                    for before, after in dict.fromkeys([(groups, usual), (usual, groups)]):
                        fusion = Fusion(shares, before, order=order, new_groups=after)
                        yield base + cost + _moved(order), fusion


def _with_rotary(
    at: Situation, option: Option, pairs: Sequence[Facings], expected: Sequence[Fingerprint]
) -> Iterator[Option]:
    """Yield the option, and variants that reorder the rotary rows of its query and key."""
    fusion = option.fusion
    if not fusion.changes_nothing:
        yield from at.by_rows(option, pairs, expected)
    if len(fusion.rows) == 3 and option.cost < _LIKELY:
        for extra, style in styles.rotary_styles(gcd(*fusion.rows), at.hints(option.sources[0])):
            habit = option.habit, style
            styled = option._replace(cost=option.cost + extra, habit=habit, style=style)
            yield from at.by_rows(styled, pairs, expected)
