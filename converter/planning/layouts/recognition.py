"""Which architecture, layout and head a set of tensors is."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...common.names import matches, outlines
from ...registry import patterns
from ...registry.layouts import Layout, Variant
from ...registry.settings import parse_value
from ...tensors.values import Value
from .match import Evidence, Match, absent_modules_of


class _Attempt(NamedTuple):
    """One variant under one prefix, as far as the outlines of the names tell."""

    variant: Variant
    prefix: str
    spelled: Mapping[str, str]  # the names, as its layout spells them
    most_explained: int


def _attempts(layout: Layout, names: Collection[str], only_whole: bool) -> Iterator[_Attempt]:
    """Each variant under each prefix that it may have, unless the outlines rule it out."""
    spelled = {name: layout.respelled(name) for name in names}
    by_outline: dict[str, list[str]] = {}
    for name, outline in zip(names, outlines(spelled.values())):
        by_outline.setdefault(outline, []).append(name)
    masks = patterns.masks_of(by_outline)
    for variant in layout.variants():
        prefixes = [*variant.prefixes, variant.prefix, *variant.declared.wrappers]
        for prefix in dict.fromkeys(prefixes):
            if not any(name.startswith(prefix) for name in spelled.values()):
                continue
            table = variant.table(prefix)
            possible = {own.name for binding in table.candidates(masks) for own in binding.modules}
            if only_whole and absent_modules_of(variant, possible):
                continue
            ignored = variant.declared.ignore
            strange = (own for outline, own in by_outline.items() if not table.may_find(outline))
            uncovered = sum(
                not any(matches(name, glob) for glob in ignored) for own in strange for name in own
            )
            yield _Attempt(variant, prefix, spelled, len(names) - uncovered)


def _is_whole(match: Match) -> bool:
    has_most = 2 * len(match.found) > len(match.values) - len(match.ignored)
    return has_most and not match.absent_modules


def _matches(attempts: list[_Attempt], values: Mapping[str, Value]) -> list[Match]:
    """In the attempts' order, without those that cannot explain as much as a whole one does."""
    found: dict[int, Match] = {}
    best = 0
    for at, attempt in sorted(enumerate(attempts), key=lambda own: -own[1].most_explained):
        if attempt.most_explained < best:
            break
        match = Match(attempt.variant, attempt.prefix, values, attempt.spelled)
        if match.found:
            found[at] = match
            best = max(best, match.explained if _is_whole(match) else 0)
    return [found[at] for at in sorted(found)]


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
    attempts = [own for layout in layouts for own in _attempts(layout, values, not insist)]
    found = _matches(attempts, values)
    whole = list(filter(_is_whole, found))
    if not whole and insist:
        whole = sorted(found, key=lambda match: len(match.absent_modules))
    most = max((match.explained for match in whole), default=0)
    whole = [match for match in whole if match.explained == most]
    for match in whole:
        match.read(evidence)
    # A few odd shapes are a damaged model, which is reported; many are another layout.
    if not insist:
        whole = [m for m in whole if m.holds(m.variant.architecture.declared.holds_if)]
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
