"""What `--mapping` names: rules, pairs, links, or an architecture and perhaps its layout."""

import os
from typing import NamedTuple

from ..common.errors import MappingError
from ..registry import documents
from ..registry.index import Registry
from .links import links_file, pairs_file
from .links.rules_file import RulesFile
from .request import MappingChoice


class NamedMapping(NamedTuple):
    """At most one of `rules`, `pairs`, `links` and `architecture` is set."""

    rules: RulesFile | None = None
    pairs: pairs_file.PairsFile | None = None
    architecture: str | None = None
    layout: str | None = None  # where the file that was named is one layout
    links: links_file.LinksFile | None = None
    keeps_names: bool = False  # the layers are converted by their kinds, whatever layouts exist

    @property
    def file(self) -> bool:
        """Whether a file states the whole mapping, with no architecture behind it."""
        return bool(self.rules or self.pairs or self.links)


def named_mapping(choice: MappingChoice, registry: Registry) -> NamedMapping:
    """Resolve --mapping, and add a user's architecture or layout to the registry."""
    if choice.mapping == "kinds" and not registry.has("kinds"):
        return NamedMapping(keeps_names=True)
    if choice.mapping not in ("auto", "none"):
        return _resolved(registry.file_named(choice.mapping), registry)
    if choice.mapping == "auto" and choice.layout and "/" in choice.layout:
        return NamedMapping(architecture=choice.layout.partition("/")[0])
    return NamedMapping()


def _resolved(mapping: str, registry: Registry) -> NamedMapping:
    """Open what --mapping names. An architecture takes precedence over a file."""
    if mapping in registry.names() or not os.path.exists(mapping):
        return NamedMapping(architecture=registry.architecture(mapping).name)
    if os.path.isdir(mapping):
        return NamedMapping(architecture=registry.add_folder(mapping))
    document = documents.load(mapping)
    kind = documents.type_of(document)
    if kind == "rules":
        return NamedMapping(rules=RulesFile(document, mapping))
    if kind == "pairs":
        return NamedMapping(pairs=pairs_file.PairsFile(document, mapping))
    if kind == "links":
        return NamedMapping(links=links_file.LinksFile(document, mapping))
    if "architecture" in document:
        name = document["architecture"]
        return NamedMapping(architecture=name, layout=registry.add_file(name, mapping))
    if kind == "convention":
        raise MappingError(f"{mapping}: it is a convention, which names no model's tensors.")
    name = registry.add_folder(os.path.dirname(mapping) or ".")
    layout = registry.add_file(name, mapping) if kind == "layout" else None
    return NamedMapping(architecture=name, layout=layout)
