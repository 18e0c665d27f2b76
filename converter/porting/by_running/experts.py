"""The options between experts that are layers, and experts that are stacked in one tensor.

Expert number n is taken for slice number n, as the router's rows would otherwise have to move too.
"""

from collections.abc import Iterator, Mapping
from itertools import permutations

from ...common.names import NUMBER
from ...planning.links.link import Link
from ..fusion import Fusion
from .donors import Donor
from .situation import NEXT_IN_TURN, Situation
from .trail import Option
from .units import Traced, Unit

_MOST_MATRICES = 3  # of one expert: gate, up and down


def masked(name: str) -> str:
    """Return a name with its numbers masked, which is equal across blocks and experts."""
    return NUMBER.sub("#", name)


def family(unit: Unit, model: Traced, count: int) -> list[Unit]:
    """Return the same layer of each of `count` experts, in order, or an empty list."""
    pieces = NUMBER.split(unit.name)
    for at in reversed(range(1, len(pieces), 2)):
        start, end = "".join(pieces[:at]), "".join(pieces[at + 1 :])
        found = [model.by_name.get(f"{start}{number}{end}") for number in range(count + 1)]
        members = [member for member in found[:count] if member and member.shapes == unit.shapes]
        if len(members) == count and unit in members and found[count] is None:
            return members
    return []


def from_stacks(at: Situation) -> Iterator[Option]:
    """Yield the options that take one expert's layer out of a stack of experts."""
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


def _stacks(at: Situation) -> list[Unit]:
    """Return the stack that another expert has drawn on, or else the unused candidates."""
    for count in at.donors.source.stack_sizes:
        for fellow in family(at.unit, at.target, count):
            if (option := at.trail.taken_by.get(fellow.name)) and option.fusion.part is not None:
                return [source for source in option.sources if source.is_stack]
    return [donor.unit for donor in at.pool if donor.unit.is_stack and not donor.is_spent]


def into_a_stack(at: Situation) -> Iterator[Option]:
    """Yield the options that stack one or more layers of every expert into one tensor."""
    unit = at.unit
    families = (
        _families(at, [donor for donor in at.pool if not donor.is_spent]) if unit.is_stack else []
    )
    for count in range(1, len(families) + 1):
        for order in permutations(range(len(families)), count):
            sources = tuple(
                layer for layers in zip(*(families[n] for n in order)) for layer in layers
            )
            first = sources[0]
            if any(source.shapes != first.shapes for source in sources):
                continue
            for pair in at.facings(first):
                if pair.source.rows * len(sources) == pair.target.rows:
                    fusion = Fusion((pair.source.rows,) * len(sources))
                    cost = NEXT_IN_TURN * sum(abs(n - place) for place, n in enumerate(order))
                    option = Option(cost, ("stack", order, pair), sources, tuple, fusion=fusion)
                    yield from at.by_rows(option, [pair], ())


def _families(at: Situation, pool: list[Donor]) -> list[list[Unit]]:
    found: list[list[Unit]] = []
    for donor in pool:
        members = family(donor.unit, at.donors.source, at.unit.shape[0])
        fits = members and at.unit.size % (donor.unit.size * len(members)) == 0
        if fits and members not in found and not donor.unit.is_norm:
            found.append(members)
    return found[:_MOST_MATRICES]


def like_other_experts(
    unit: Unit, source: Traced, target: Traced, links: Mapping[str, Link]
) -> list[Link]:
    """Return links for an expert that no input reached, by analogy with another expert."""
    for count in source.stack_sizes:
        members = family(unit, target, count)
        for number, fellow in enumerate(members):
            if fellow.name in links and links[fellow.name].shares:
                shift = (members.index(unit) - number) * len(links[fellow.name].shares) // count
                role_links = [
                    (name, links[fellow.names[role]]) for role, name in unit.names.items()
                ]
                return [link._replace(to=name, part=link.part + shift) for name, link in role_links]
    return []
