"""Reassigns the sources among layers that read one input and have one size.

Each such layer's own output fits any of them. With three or more, the right order may lie several
changes away, and none of those brings a run further by itself.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import permutations

from ..fusion import WHOLE
from .following import Forced
from .situation import NEXT_IN_TURN
from .styles import PLAIN
from .trail import Option, Step
from .units import Unit

_MOST_SOURCES = 5  # with more siblings, there are too many permutations to try


def reorderings(steps: Sequence[Step], start: int) -> Iterator[tuple[float, int, Forced]]:
    """Yield each other assignment of sources to siblings, with its cost and first step."""
    groups: dict[Hashable, list[int]] = {}
    for at, (choice, option, *_) in enumerate(steps[start:], start):
        if choice.call and option and _is_sibling(option):
            groups.setdefault((choice.call.input, choice.unit.size), []).append(at)
    for places in groups.values():
        first, group = steps[places[0]], [steps[at] for at in places]
        offers: dict[Unit, int] = {}
        for number, option in enumerate(first.choice.options):
            if _is_sibling(option) and option.style == PLAIN:
                offers.setdefault(option.sources[0], number)
        if len(group) < 3 or len(offers) > _MOST_SOURCES:
            continue
        taken = [step.option.sources[0] for step in group if step.option]
        for order in permutations(offers, len(group)):
            wishes = {step.choice.unit: source for step, source in zip(group, order)}
            if moved := sum(new is not old for new, old in zip(order, taken)):
                forced = Forced(first, offers[order[0]], wishes=wishes)
                yield NEXT_IN_TURN * moved, places[0], forced


def _is_sibling(option: Option) -> bool:
    is_whole = len(option.sources) == 1 and option.fusion == WHOLE
    return is_whole and option.has_input and bool(option.expected)
