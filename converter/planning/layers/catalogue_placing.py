"""Which entries of the catalogue a model's tensors belong to, and below which prefixes."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...common.records import Config
from ...registry import catalogue
from ...registry.catalogue import BARE, CatalogueEntry

_COMPOSITE = frozenset({"attention", "lstm", "gru", "rnn"})  # their tensors lie some levels down
_FEWEST_BY_NAMES = 8  # fewer patterns than this, such as `features.#`, are in anybody's model
_SHARE_BY_NAMES = 0.9


class Hit(NamedTuple):
    """What an entry says of one tensor."""

    entry: CatalogueEntry
    config: Config  # the part that describes the entry's model
    pattern: str
    kinds: frozenset[str]


Placement = dict[str, Hit]  # by the pattern of a tensor's whole name


def _hit(entry: CatalogueEntry, config: Config, name: str) -> Hit | None:
    """Return what an entry says of a tensor, which may be a bare one or in a layer."""
    pattern = name.removeprefix(entry.prefix)
    bare = entry.kinds.get(pattern, frozenset()) & BARE
    if bare and not name.endswith((".weight", ".bias")):  # whatever its numbered neighbours are
        return Hit(entry, config, name, bare)
    for depth in range(4):
        pattern = pattern.rpartition(".")[0]
        kinds = entry.kinds.get(pattern, frozenset()) - BARE
        if kinds := kinds & _COMPOSITE if depth else kinds:
            return Hit(entry, config, pattern, kinds | bare)
    return Hit(entry, config, name, bare) if bare else None


def _below(entry: CatalogueEntry, config: Config, names: list[str], prefix: str) -> Placement:
    inside = (name for name in names if name.startswith(prefix))
    return {name: hit for name in inside if (hit := _hit(entry, config, name[len(prefix) :]))}


def _prefixes(entry: CatalogueEntry, names: list[str]) -> list[str]:
    """Return the prefixes below which the entry's layers occur, the likeliest first."""
    votes: Counter[str] = Counter()
    for name in names:
        levels = name.split(".")
        for start in range(len(levels) - 1):
            if ".".join(levels[start:-1]) in entry.kinds:
                prefix = "".join(f"{level}." for level in levels[:start])
                votes[prefix.removesuffix(entry.prefix)] += 1
    return [prefix for prefix, count in votes.most_common(4) if count > 2]


def by_config(config: Config, names: list[str]) -> Iterator[Placement]:
    """Yield the placements of the model that a config names, and of its towers."""
    for entry, part_config in catalogue.named_by(config):
        if part_config is config:
            yield _below(entry, part_config, names, "")
        for prefix in _prefixes(entry, names):
            if part_config is config and not prefix:
                continue
            found = _below(entry, part_config, names, prefix)
            if 2 * len(found) > sum(name.startswith(prefix) for name in names):
                yield found


def by_names(names: list[str]) -> list[Placement]:
    """Return the placement of each entry that has nearly all of the tensors."""
    if len(names) < _FEWEST_BY_NAMES:
        return []
    placements = (
        _below(entry, {}, names, prefix)
        for entry in catalogue.anchored_in({name.rpartition(".")[0] for name in names})
        for prefix in dict.fromkeys(["", *_prefixes(entry, names)[:1]])
    )
    return [found for found in placements if len(found) >= _SHARE_BY_NAMES * len(names)]


def best(placements: list[Placement], misfits: list[int]) -> list[Placement]:
    """Return the placements that explain the most tensors, less their `misfits`."""
    scores = [len(found) - 2 * count for found, count in zip(placements, misfits)]
    return [found for found, score in zip(placements, scores) if score == max(scores)]
