"""Which architecture, layout and head a set of tensors is."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...common.names import matches, outlines, unwrapped
from ...formats.checkpoint import Checkpoint
from ...registry import patterns
from ...registry.index import Registry
from ...registry.layouts import Layout, Variant
from ...registry.settings import parse_value
from ...tensors.values import Value, renamed
from .match import Evidence, Match, absent_modules_of


class _Attempt(NamedTuple):
    """One variant under one prefix, as far as the outlines of the names tell."""

    variant: Variant
    prefix: str
    spelled: Mapping[str, str]  # the names, as its layout spells them
    most_explained: int


def _attempts(layout: Layout, names: Collection[str], only_whole: bool) -> Iterator[_Attempt]:
    """Yield each variant under each prefix that it may have, unless the outlines rule it out."""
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
            possible = {
                module.name for binding in table.candidates(masks) for module in binding.modules
            }
            if only_whole and absent_modules_of(variant, possible):
                continue
            ignored = variant.declared.ignore
            strange = (
                names for outline, names in by_outline.items() if not table.may_find(outline)
            )
            uncovered = sum(
                not any(matches(name, glob) for glob in ignored)
                for group in strange
                for name in group
            )
            yield _Attempt(variant, prefix, spelled, len(names) - uncovered)


def _is_whole(match: Match) -> bool:
    has_most = 2 * len(match.found) > len(match.values) - len(match.ignored)
    return has_most and not match.absent_modules


def _matches(attempts: list[_Attempt], values: Mapping[str, Value]) -> list[Match]:
    """Match the attempts, skipping those that cannot explain as much as a whole match."""
    found: dict[int, Match] = {}
    best = 0
    for at, attempt in sorted(enumerate(attempts), key=lambda attempt: -attempt[1].most_explained):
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
    """Return the best matches, which are all equally good. `insist` allows poor ones.

    Each reason for ruling out an architecture whose names fit is added to `near_misses`.
    """
    attempts = [attempt for layout in layouts for attempt in _attempts(layout, values, not insist)]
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


_MOST_PREFIXES = 3  # levels of a user's own wrapper around a known model


class Recognised(NamedTuple):
    """The best matches, which cannot be told apart, and the prefix that had to go to find them."""

    matches: list[Match]
    outer_prefix: str = ""


class Recogniser:
    """Finds the layouts that one checkpoint fits. An `architecture` is tried alone, and forced."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        evidence: Evidence,
        registry: Registry,
        architecture: str | None,
    ) -> None:
        self._checkpoint, self._evidence = checkpoint, evidence
        self._registry, self._architecture = registry, architecture
        self.near_misses: list[str] = []  # why architectures that it resembles were ruled out

    def find(self, values: dict[str, Value], under_any_prefix: bool) -> Recognised:
        """Return the layouts that the tensors fit best, if the registry has any."""
        if not values:
            return Recognised([])
        spellings = self._spellings(values)
        most = _MOST_PREFIXES if under_any_prefix else 0
        if not self._architecture:
            names = [name for spelling in spellings for name in unwrapped(list(spelling))]
            # Many families have Llama's names. A config that fits spares a look at them all.
            if isinstance(named := self._evidence.config.get("model_type"), str):
                found = self._among(self._registry.candidates(names, named), spellings, most)
                if found.matches and found.matches[0].config:
                    return found
            return self._among(self._registry.candidates(names), spellings, most)
        layouts = self._registry.layouts(self._architecture)
        if (found := self._among(layouts, spellings, most)).matches:
            return found
        bare = renamed(values, unwrapped(list(values)))
        return Recognised(recognise(bare, layouts, self._evidence, [], insist=True)[:1])

    def _among(
        self, layouts: list[Layout], spellings: list[dict[str, Value]], most_prefixes: int
    ) -> Recognised:
        for spelling in spellings if layouts else ():
            for bare, outer in _below_prefixes(spelling, most_prefixes):
                if found := recognise(bare, layouts, self._evidence, self.near_misses):
                    return Recognised(found, outer)
        return Recognised([])

    def _spellings(self, values: dict[str, Value]) -> list[dict[str, Value]]:
        """Return the tensors under each spelling of their names: given, readable and stored."""
        readable = self._checkpoint.readable_names
        if not readable:
            return [values]
        spellings = [
            values,
            renamed(values, [readable.get(name, name) for name in values]),
            renamed(values, [value.sources[0] for value in values.values()]),
        ]
        return list({tuple(spelling): spelling for spelling in spellings}.values())


def _below_prefixes(values: dict[str, Value], most: int) -> Iterator[tuple[dict[str, Value], str]]:
    """Yield the values without their wrappers, then without each further shared prefix."""
    bare, outer = renamed(values, unwrapped(list(values))), ""
    yield bare, outer
    for _ in range(most):
        level = next(iter(bare)).partition(".")[0] + "."
        if not all(name.startswith(level) for name in bare):
            return
        bare = renamed(bare, unwrapped([name.removeprefix(level) for name in bare]))
        outer += level
        yield bare, outer
