"""The catalogue: the kind of every layer in every model type of some libraries.

`python -m tools.catalogue` generates it. Each library has a file with one entry to a line, and two
indexes say where a line starts, so a conversion reads only the entries that it needs.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ..common.names import changed_together
from ..common.records import Config, Json
from . import documents

BARE = frozenset({"parameter", "experts", "buffer"})  # the kinds of tensors that are in no layer
_FOLDER = os.path.join(documents.BUILT_IN, "catalogue")
# A number that is a level or ends one after "_". Starting with its digit makes the search fast.
_NUMBER = re.compile(r"\d(?<![^._\n]\d)\d*(?![^.\n])")
# The keys under which a config names a model, and the library whose model that is.
_TYPE_KEYS = {
    "model_type": "transformers",
    "_class_name": "diffusers",
    "architecture": "timm",
    "backbone": "timm",
}


class CatalogueEntry(NamedTuple):
    """One model type. A pattern is a layer's name or a bare tensor's, with `#` for each number."""

    label: str  # such as transformers/qwen3
    prefix: str  # of the trunk, in a model with a head; patterns leave it out
    kinds: Mapping[str, frozenset[str]]  # by pattern; several where configs or blocks differ
    ties: Mapping[str, Mapping[str, str]]  # by class: tensors that files omit, and their originals
    heads: Mapping[str, Json]  # of attention layers: the config's `key`, and a number `by_width`
    may_flatten: frozenset[str]  # linear layers that could read a convolution's flattened image
    multiplying: tuple[str, ...]  # by name: several filters to a channel, and so not depthwise


def pattern_of(name: str) -> str:
    """A name with its numbers masked, and with dots between all its levels."""
    return _NUMBER.sub("#", name.replace("/", "."))


def patterns_of(names: Collection[str]) -> list[str]:
    """That of each name."""
    return changed_together(names, pattern_of)


@cache
def table(name: str) -> Json:
    """Return one of the catalogue's JSON files."""
    with open(os.path.join(_FOLDER, f"{name}.json"), "rb") as file:
        return dict(json.load(file))


@lru_cache(maxsize=256)
def _entry(library: str, start: int) -> CatalogueEntry:
    with open(os.path.join(_FOLDER, f"{library}.jsonl"), "rb") as file:
        file.seek(start)
        line = json.loads(file.readline())
    kinds: dict[str, frozenset[str]] = {}
    for kind, patterns in line["kinds"].items():
        for pattern in patterns:
            kinds[pattern] = kinds.get(pattern, frozenset()) | {kind}
    return CatalogueEntry(
        f"{library}/{line['types'][0]}",
        line.get("prefix", ""),
        kinds,
        line.get("ties", {}),
        line.get("heads", {}),
        frozenset(line.get("may_flatten", ())),
        tuple(line.get("multiplying", ())),
    )


def versions() -> dict[str, str]:
    """The release of each library that its entries were generated from."""
    return {library: about["version"] for library, about in table("types").items()}


def types_of(library: str) -> list[str]:
    """The model types that a library has entries for."""
    return list(table("types")[library]["types"])


def keys_read(model_type: Any) -> frozenset[str] | None:
    """Return the keys of a config that transformers' code reads for a type, if it has the type."""
    keys = table("config_keys")
    if not isinstance(model_type, str) or model_type not in keys["types"]:
        return None
    return frozenset(f"{keys['shared']} {keys['types'][model_type]}".split())


def entry(library: str, model_type: Any) -> CatalogueEntry | None:
    """The entry of one model type, if there is one."""
    if not isinstance(model_type, str):
        return None
    types = table("types").get(library, {}).get("types", {})
    for name in (model_type, model_type.partition(".")[0]):  # timm adds a tag for the weights
        if name in types:
            return _entry(library, types[name])._replace(label=f"{library}/{name}")
    return None


def named_by(config: Config, depth: int = 0) -> Iterator[tuple[CatalogueEntry, Config]]:
    """The entries of a config's model and of its towers, each with its own part of the config."""
    for key, library in _TYPE_KEYS.items():
        if key in config and (found := entry(library, config[key])):
            yield found, config
    for inner in config.values():
        if isinstance(inner, Mapping) and depth < 4:
            yield from named_by(inner, depth + 1)


def anchored_in(patterns: Iterable[str]) -> list[CatalogueEntry]:
    """The entries that have one of their telling layers among these, below any prefix."""
    anchors, places = table("anchors"), set()
    for pattern in patterns:
        levels = pattern.split(".")
        for start in range(len(levels)):
            places.update(anchors.get(".".join(levels[start:]), ()))
    return [_entry(library, int(start)) for library, start in map(str.split, sorted(places))]
