"""The options between experts that are layers, and experts that are stacked in one tensor.

Expert number n is taken for slice number n, as the router's rows would otherwise have to move too.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import permutations

from ...common.names import NUMBER
from ...planning.links.link import Link
from ..fusion import Fusion
from .candidates import Candidate
from .situation import NEXT_IN_TURN, Situation
from .trail import Option
from .units import Traced, TracedUnit

_MOST_MATRICES = 3  # of one expert: gate, up and down


def masked(name: str) -> str:
    """What a name has in common with those of other blocks and other experts."""
    return NUMBER.sub("#", name)


def family(unit: TracedUnit, model: Traced, count: int) -> list[TracedUnit]:
    """The same layer of each of so many experts, in the order of their numbers; or nothing."""
    pieces = NUMBER.split(unit.name)
    for at in reversed(range(1, len(pieces), 2)):
        start, end = "".join(pieces[:at]), "".join(pieces[at + 1 :])
        found = [model.by_name.get(f"{start}{number}{end}") for number in range(count + 1)]
        members = [own for own in found[:count] if own and own.shapes == unit.shapes]
        if len(members) == count and unit in members and found[count] is None:
            return members
    return []


def from_stacks(at: Situation) -> Iterator[Option]:
    """For one expert's layer. Its options' habits hold for every expert."""
    for rank, source in enumerate(() if at.unit.is_stack else _stacks(at)):
        members = family(at.unit, at.target, source.shape[0])
        taken = {draw.fusion.part for draw in at.trail.draws.get(source, ())}
        for pair in at.facings(source) if members else ():
            each, rest = divmod(pair.source.rows, pair.target.rows * len(members))
            rows = (pair.target.rows,) * (each * len(members))
            for place in range(each if each <= _MOST_MATRICES and not rest else 0):
                fusion = Fusion(rows, part=members.index(at.unit) * each + place)
                habit = masked(source.name), place, pair
                cost = NEXT_IN_TURN * (3 * rank + place)
                if fusion.part not in taken:
                    option = Option(cost, habit, (source,), tuple, fusion=fusion)
                    yield from at.by_rows(option, [pair], ())


def _stacks(at: Situation) -> list[TracedUnit]:
    """The one that a fellow has drawn on, perhaps for another batch; or else those at hand."""
    for count in at.candidates.source.stack_sizes:
        for fellow in family(at.unit, at.target, count):
            if (option := at.trail.taken_by.get(fellow.name)) and option.fusion.part is not None:
                return [own for own in option.sources if own.is_stack]
    return [own.unit for own in at.pool if own.unit.is_stack and not own.is_spent]


def into_a_stack(at: Situation) -> Iterator[Option]:
    """For a tensor that holds one or more layers of every expert."""
    unit = at.unit
    families = _families(at, [own for own in at.pool if not own.is_spent]) if unit.is_stack else []
    for count in range(1, len(families) + 1):
        for order in permutations(range(len(families)), count):
            sources = tuple(own for layers in zip(*(families[n] for n in order)) for own in layers)
            first = sources[0]
            if any(own.shapes != first.shapes for own in sources):
                continue
            for pair in at.facings(first):
                if pair.source.rows * len(sources) == pair.target.rows:
                    fusion = Fusion((pair.source.rows,) * len(sources))
                    cost = NEXT_IN_TURN * sum(abs(n - place) for place, n in enumerate(order))
                    option = Option(cost, ("stack", order, pair), sources, tuple, fusion=fusion)
                    yield from at.by_rows(option, [pair], ())


def _families(at: Situation, pool: list[Candidate]) -> list[list[TracedUnit]]:
    found: list[list[TracedUnit]] = []
    for own in pool:
        members = family(own.unit, at.candidates.source, at.unit.shape[0])
        fits = members and at.unit.size % (own.unit.size * len(members)) == 0
        if fits and members not in found and not own.unit.is_norm:
            found.append(members)
    return found[:_MOST_MATRICES]


def like_its_fellows(
    unit: TracedUnit, source: Traced, target: Traced, links: Mapping[str, Link]
) -> list[Link]:
    """For an expert that no input reached: what a fellow takes of a stack, from its own slice."""
    for count in source.stack_sizes:
        members = family(unit, target, count)
        for number, fellow in enumerate(members):
            if fellow.name in links and links[fellow.name].shares:
                shift = (members.index(unit) - number) * len(links[fellow.name].shares) // count
                own = [(name, links[fellow.names[role]]) for role, name in unit.names.items()]
                return [link._replace(to=name, part=link.part + shift) for name, link in own]
    return []
