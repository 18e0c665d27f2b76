"""Which architecture, layout and head a set of tensors is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ...registry import patterns
from ...registry.layouts import Layout
from ...registry.settings import parse_value
from ...tensors.values import Value
from .match import Evidence, Match, absent_modules_of


def _matches(layout: Layout, values: Mapping[str, Value], only_whole: bool) -> Iterator[Match]:
    """The tensors as read through each variant, under each prefix that it may have."""
    spelled = {name: layout.respelled(name) for name in values}
    masks = patterns.masks_of(spelled.values())
    for variant in layout.variants():
        prefixes = [*variant.prefixes, variant.prefix, *variant.document.get("wrappers", ())]
        for prefix in dict.fromkeys(prefixes):
            if not any(name.startswith(prefix) for name in spelled.values()):
                continue
            # Most variants are ruled out by the masks alone, without a look at every name.
            bindings = variant.table(prefix).candidates(masks)
            possible = {module.name for binding in bindings for module in binding.modules}
            if not (only_whole and absent_modules_of(variant, possible)):
                yield Match(variant, prefix, values, spelled)


def recognise(
    values: Mapping[str, Value],
    layouts: Iterable[Layout],
    evidence: Evidence,
    near_misses: list[str],
    insist: bool = False,
) -> list[Match]:
    """The best matches, which cannot be told apart. With `insist`, even poor ones.

    Each reason for ruling out an architecture whose names fit is added to `near_misses`.
    """
    found = [
        match for layout in layouts for match in _matches(layout, values, not insist) if match.found
    ]
    whole = [
        m for m in found if not m.absent_modules and 2 * len(m.found) > len(values) - len(m.ignored)
    ]
    if not whole and insist:
        whole = sorted(found, key=lambda match: len(match.absent_modules))
    most = max((match.explained for match in whole), default=0)
    whole = [match for match in whole if match.explained == most]
    for match in whole:
        match.read(evidence)
    # A few odd shapes are a damaged model, which is reported; many are another layout.
    if not insist:
        whole = [m for m in whole if m.holds(m.variant.architecture.document.get("holds_if", True))]
        whole = [m for m in whole if len(m.misfits) <= max(2, len(m.found) // 50) or m.is_a_share()]
        objections = {match: why for match in whole if (why := match.objection())}
        typical_first = sorted(objections, key=lambda match: not match.is_typical)
        near_misses += [objections[match] for match in typical_first]
        whole = [match for match in whole if match not in objections]
    ranks = [match.rank(evidence) for match in whole]
    best = [match for match, rank in zip(whole, ranks) if rank == max(ranks)]
    for match in best:
        for switch, value in match.variant.choices.items():
            if all(other.variant.choices.get(switch, value) == value for other in best):
                match.settings.configured[switch] = parse_value(value)
    return best
