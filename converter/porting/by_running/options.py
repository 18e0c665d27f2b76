"""Lists what could give a unit of the target its values, the likeliest first."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from ...planning.links.link import Link
from . import experts, fusions, wholes
from .candidates import Candidate, Candidates
from .linking import Way
from .situation import Situation
from .trail import Choice, Option, Trail
from .units import Call, Traced, TracedUnit

_OWN_VALUES = 2.0
_OWN_BUFFER = 0.1
_HABIT = -1.0  # the answer that the block before gave


def choice_for(
    unit: TracedUnit, call: Call | None, trail: Trail, candidates: Candidates, target: Traced
) -> Choice:
    """All the options for a unit, whose layer is about to make this call."""
    pool = candidates.of(unit, call, trail)
    siblings = [own for own in pool if own.calls]
    drawn = sum(len(trail.draws.get(own.unit, ())) for own in siblings or pool[:1])
    leaf = (
        "" if unit.is_alone else next(k for k, v in unit.owner.variables.items() if v == unit.name)
    )
    # Cross-attention's keys and values all read one input, and alternate.
    turn = drawn if len(siblings) <= fusions.MOST_PARTS else drawn % 2
    context: Hashable = (unit.owner.kind, leaf, *unit.shapes.values(), len(siblings), turn)
    situation = Situation(unit, call, pool, trail, (candidates, target))
    listed = list(experts.from_stacks(situation))
    if listed:
        context = experts.masked(unit.name)
    listed += _options(situation, is_expert=bool(listed))
    earlier = trail.habits.get(context)
    habit = earlier.option.habit if earlier and earlier.option else None
    options = [own._replace(cost=_HABIT) if own.habit == habit else own for own in listed]
    options = _as_its_twin(unit, options, trail)
    options.sort(key=lambda option: option.cost)
    return Choice(unit, call, options, context, candidates.input_gap(call, trail.tolerance))


def guesses(
    unit: TracedUnit, pool: list[TracedUnit], candidates: Candidates, target: Traced
) -> Iterator[tuple[TracedUnit, Way]]:
    """The likeliest way from each of these sources to a unit that no run has used."""
    for own in pool:
        alone = [Candidate(own, (), is_spent=False)]
        listed = _options(Situation(unit, None, alone, Trail(0), (candidates, target)))
        options = [option for option in listed if option.sources == (own,)]
        for option in sorted(options, key=lambda option: option.cost)[:1]:
            yield from ((own, way) for way in option.ways())


def _options(at: Situation, is_expert: bool = False) -> Iterator[Option]:
    unit, rank = at.unit, 0
    if unit in at.target.buffers:
        yield from wholes.buffers(at)
        yield _own_values(unit, _OWN_BUFFER)
        return
    for own in at.pool:
        if unit.twin and own.unit.twin and unit.is_recurrent != own.unit.is_recurrent:
            continue
        if is_expert and own.unit.is_stack:
            continue
        whole = wholes.norms(at, own) if unit.is_norm else wholes.matrices(at, own)
        if found := [*whole, *wholes.shifted_tables(at, own), *fusions.splits(at, own)]:
            yield from (at.placed(option, own, rank) for option in found)
            rank += 1
    yield from experts.into_a_stack(at)
    yield from fusions.joins(at)
    yield from wholes.neutral_norms(at)
    if not set(unit.names.values()) & set(unit.owner.trained):
        yield _own_values(unit, _OWN_VALUES)


def _own_values(unit: TracedUnit, cost: float) -> Option:
    way = tuple(Link(name) for name in unit.names.values())
    return Option(cost, "own values", (), lambda: [way])


def _as_its_twin(unit: TracedUnit, options: list[Option], trail: Trail) -> list[Option]:
    """A cell's second matrix comes from the same cell as its first, with its gates alike."""
    before = trail.steps[-1] if trail.steps else None
    if not (before and before.choice.unit is unit.twin and before.option):
        return options
    wanted = [source.twin for source in before.option.sources], before.option.style
    return [own for own in options if (list(own.sources), own.style) == wanted] or options
