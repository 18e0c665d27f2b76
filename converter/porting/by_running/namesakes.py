"""Which of the source's units the user's --pair, or an equal name, gives to one of the target's."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...common.errors import UsageError
from ...common.names import split_leaf
from ...planning.links.link import Link
from ..stated_pairs import named_pairs
from .units import Unit


class StatedPair(NamedTuple):
    """What --pair says of one tensor of the target."""

    flag: str  # as it was typed
    sources: frozenset[str]  # the tensors of the source's layer


def stated_pairs(
    pairs: Iterable[tuple[str, str]], sources: Collection[str], targets: Mapping[str, str]
) -> dict[str, StatedPair]:
    """Return the pairs by the target's stored names, which are the values of `targets`."""
    source_tensors, target_tensors = _by_address(sources), _by_address(targets)
    stated = {}
    for old, new in pairs:
        flag = f"--pair {old}={new}"
        for source_name, target_name in named_pairs(
            old, new, source_tensors, target_tensors, "target"
        ):
            for name in target_tensors[target_name]:
                stated[targets[name]] = StatedPair(flag, frozenset(source_tensors[source_name]))
    return stated


def _by_address(names: Iterable[str]) -> dict[str, list[str]]:
    """Return the tensors that each name of a tensor, or of a layer, stands for."""
    found: dict[str, list[str]] = {}
    for name in names:
        for address in filter(None, (name, split_leaf(name)[0].removesuffix("/vars"))):
            found.setdefault(address, []).append(name)
    return found


def require_followed(stated: Mapping[str, StatedPair], links: Iterable[Link]) -> None:
    """Raise if a tensor of the target is made of others than --pair says."""
    for link in links:
        pair = stated.get(link.to)
        if pair and link.fill is None and pair.sources.isdisjoint(link.sources):
            why = "the two do not fit"
            if link.sources:
                why = f"running both models shows that '{link.to}' is '{link.sources[0]}'"
            raise UsageError(f"{pair.flag}: {why}.", "Correct that flag, or leave it out.")


def namesakes(unit: Unit, pool: Sequence[Unit], stated: Mapping[str, StatedPair]) -> list[Unit]:
    """Return those of the pool that --pair gives the unit, or else the one that has its name.

    Either name may have further levels in front, such as a wrapper's.
    """
    if pair := stated.get(unit.name):
        return [source for source in pool if source.name in pair.sources]
    reserved = {name for pair in stated.values() for name in pair.sources}
    free = [source for source in pool if source.name not in reserved]
    if equal := [source for source in free if source.dotted == unit.dotted]:
        return equal
    longer = [source for source in free if _ends_with(source.dotted, unit.dotted)]
    found = longer or [source for source in free if _ends_with(unit.dotted, source.dotted)]
    return found if len(found) == 1 else []


def _ends_with(name: str, end: str) -> bool:
    """Return whether `name` is `end` below a wrapper's levels, which hold no block number."""
    start = name.removesuffix(f".{end}")
    is_named = not end.replace(".", "").isdecimal()
    return start != name and is_named and not any(level.isdecimal() for level in start.split("."))
