"""Lists what could give a unit of the target its values, the likeliest first."""

from collections.abc import Hashable, Iterator

from ...planning.links.link import Link
from . import experts, fusions, wholes
from .donors import Donor, Donors
from .linking import Way
from .situation import Situation
from .trail import Decision, Option, Trail
from .units import LayerCall, Traced, Unit

_OWN_VALUES = 2.0  # the cost of leaving an untrained tensor as the target made it
_OWN_BUFFER = 0.1  # the same for a computed buffer, which both models usually make alike
_HABIT = -1.0  # the answer that the block before gave


def decision_for(
    unit: Unit,
    call: LayerCall | None,
    trail: Trail,
    donors: Donors,
    target: Traced,
    wished: Unit | None = None,
) -> Decision:
    """List the options for a unit whose layer is about to be called, the cheapest first."""
    pool = donors.of(unit, call, trail)
    if wished and all(donor.unit is not wished for donor in pool):
        pool.append(Donor(wished, (), trail.is_spent(wished)))
    siblings = [donor for donor in pool if donor.calls]
    drawn = sum(len(trail.draws.get(donor.unit, ())) for donor in siblings or pool[:1])
    leaf = (
        "" if unit.is_alone else next(k for k, v in unit.owner.variables.items() if v == unit.name)
    )
    # Cross-attention's keys and values all read one input, and alternate.
    turn = drawn if len(siblings) <= fusions.MOST_PARTS else drawn % 2
    context: Hashable = (unit.owner.kind, leaf, *unit.shapes.values(), len(siblings), turn)
    situation = Situation(unit, call, pool, trail, (donors, target))
    listed = list(experts.from_stacks(situation))
    if listed:
        context = experts.masked(unit.name)
    listed += _options(situation, is_expert=bool(listed))
    earlier = trail.habits.get(context)
    habit = earlier.option.habit if earlier and earlier.option else None
    options = [
        option._replace(cost=_HABIT) if option.habit == habit else option for option in listed
    ]
    options = _as_its_twin(unit, options, trail)
    options.sort(key=lambda option: option.cost)
    return Decision(unit, call, options, context, donors.input_gap(call, trail.tolerance))


def guesses(
    unit: Unit, pool: list[Unit], donors: Donors, target: Traced
) -> Iterator[tuple[Unit, Way]]:
    """Yield the likeliest links from each source in `pool` to a unit that no run has used."""
    for source in pool:
        alone = [Donor(source, (), is_spent=False)]
        listed = _options(Situation(unit, None, alone, Trail(0), (donors, target)))
        options = [option for option in listed if option.sources == (source,)]
        for option in sorted(options, key=lambda option: option.cost)[:1]:
            yield from ((source, way) for way in option.ways())


def _options(at: Situation, is_expert: bool = False) -> Iterator[Option]:
    unit, rank = at.unit, 0
    if unit in at.target.buffers:
        yield from wholes.buffers(at)
        yield own_values(unit, _OWN_BUFFER)
        return
    for donor in at.pool:
        if unit.twin and donor.unit.twin and unit.is_recurrent != donor.unit.is_recurrent:
            continue
        if is_expert and donor.unit.is_stack:
            continue
        whole = wholes.norms(at, donor) if unit.is_norm else wholes.matrices(at, donor)
        if found := [*whole, *wholes.shifted_tables(at, donor), *fusions.splits(at, donor)]:
            yield from (at.placed(option, donor, rank) for option in found)
            rank += 1
    yield from experts.into_a_stack(at)
    yield from fusions.joins(at)
    yield from wholes.neutral_norms(at)
    if not set(unit.names.values()) & set(unit.owner.trained):
        yield own_values(unit)


def own_values(unit: Unit, cost: float = _OWN_VALUES) -> Option:
    """Return the option that leaves a unit as the target made it."""
    way = tuple(Link(name) for name in unit.names.values())
    return Option(cost, "own values", (), lambda: [way])


def _as_its_twin(unit: Unit, options: list[Option], trail: Trail) -> list[Option]:
    """Keep the options that take a cell's second matrix from the same cell as its first."""
    before = trail.steps[-1] if trail.steps else None
    if not (before and before.choice.unit is unit.twin and before.option):
        return options
    wanted = [source.twin for source in before.option.sources], before.option.style
    return [
        option for option in options if (list(option.sources), option.style) == wanted
    ] or options
