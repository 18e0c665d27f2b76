"""`mappings`: list, show and check mapping files."""

from __future__ import annotations

import os
import re

from ..checkpoint.weights import open_weights
from ..common.records import Json
from ..planning import mapping_lint
from ..registry import catalogue, documents
from ..registry.index import Registry
from ..registry.layouts import Layout
from ..reports.mappings import Description, Findings, Listing


def listing(search: str = "") -> Listing:
    """The architectures with their layouts, and the catalogue's types, that have every word."""
    registry, words = Registry(), _plain(search).split()

    def fits(*texts: str) -> bool:
        return all(word in _plain(" ".join(texts)) for word in words)

    every = {name: _listed(registry, name) for name in registry.names()}
    architectures = {
        name: entry
        for name, entry in every.items()
        if fits(name, entry["about"], *entry["model_types"], *entry["layouts"])
    }
    libraries = {
        library: {
            "version": version,
            "types": sorted(own for own in catalogue.types_of(library) if fits(library, own)),
        }
        for library, version in catalogue.versions().items()
    }
    return Listing(search=search, architectures=architectures, catalogue=libraries)


def _plain(text: str) -> str:
    """People write MobileNet-V3, and libraries mobilenet_v3 or mobilenetv3."""
    return re.sub(r"[-_./]", "", text.lower())


def _listed(registry: Registry, architecture: str) -> Json:
    layouts = registry.layouts(architecture)
    defaults = {}  # the layout that is written for each convention
    for layout in layouts:
        for convention in (layout.convention.name, *(layout.declared.default_for or ())):
            defaults[convention] = registry.default_layout(architecture, convention)
    entries = {
        layout.name: {
            "convention": layout.convention.name,
            "default_for": [convention for convention, own in defaults.items() if own is layout],
            "heads": list(layout.heads),
            "judged": layout.is_judged,
        }
        for layout in layouts
    }
    own = registry.architecture(architecture)
    about = own.declared.about
    return {"about": about, "model_types": own.model_types, "layouts": entries}


def _described(layout: Layout, path: str) -> Json:
    """One layout, with the rules of all its variants."""
    tensors = {}
    for variant in layout.variants():
        for binding in variant.bindings:
            rule = binding.rule
            tensors[rule] = {
                "name": rule.name.removeprefix("^"),
                "holds": list(rule.roles),
                "as": rule.recipe.pattern,
            }
    return {
        "file": path,
        "convention": layout.convention.name,
        "heads": list(layout.heads),
        "judged": layout.is_judged,
        "tensors": list(tensors.values()),
        "ignores": layout.declared.ignore,
        "agreement": list(layout.declared.agreement),
    }


def describe(name: str) -> Description:
    """An architecture with its layouts, or for `ARCH/LAYOUT` with that one."""
    registry = Registry()
    name, _, only = name.partition("/")
    architecture = registry.architecture(name)
    layouts = [registry.layout(name, only)] if only else registry.layouts(name)
    return Description(
        architecture=name,
        about=architecture.declared.about,
        settings=architecture.setting_names,
        layouts={
            layout.name: _described(layout, registry.path(name, layout.name)) for layout in layouts
        },
    )


def check(mapping: str | None, src: str | None) -> Findings:
    """With a checkpoint, the rules are also tried on it."""
    tensors = open_weights(src).selection.tensors if src else None
    checked, problems = mapping_lint.check(mapping, tensors)
    return Findings(ok=not problems, checked=checked, problems=problems)


def schema_text() -> str:
    """The JSON Schema of mapping files."""
    return documents.read_text(os.path.join(documents.BUILT_IN, "schema.json"))


def architectures() -> list[str]:
    """Their names."""
    return Registry().names()
