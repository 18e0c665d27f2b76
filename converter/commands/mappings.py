"""`mappings`: list, show and check mapping files."""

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
    """List the architectures and the catalogue's model types that match every word."""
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
            "types": sorted(
                model_type
                for model_type in catalogue.types_of(library)
                if fits(library, model_type)
            ),
        }
        for library, version in catalogue.versions().items()
    }
    return Listing(search=search, architectures=architectures, catalogue=libraries)


def _plain(text: str) -> str:
    """Normalise a name for searching, so that MobileNet-V3 finds mobilenet_v3."""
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
            "default_for": [
                convention
                for convention, default_layout in defaults.items()
                if default_layout is layout
            ],
            "heads": list(layout.heads),
            "judged": layout.is_tested,
        }
        for layout in layouts
    }
    found_architecture = registry.architecture(architecture)
    about = found_architecture.declared.about
    return {"about": about, "model_types": found_architecture.model_types, "layouts": entries}


def _described(layout: Layout, path: str) -> Json:
    """Describe one layout, with the rules of all its variants."""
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
        "judged": layout.is_tested,
        "tensors": list(tensors.values()),
        "ignores": layout.declared.ignore,
        "agreement": list(layout.declared.agreement),
    }


def describe(name: str) -> Description:
    """Describe an architecture with all its layouts, or with the one of `ARCH/LAYOUT`."""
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
    """Check a mapping's rules, and try them on the checkpoint `src` if one is given."""
    tensors = open_weights(src).selection.tensors if src else None
    checked, problems = mapping_lint.check(mapping, tensors)
    return Findings(ok=not problems, checked=checked, problems=problems)


def schema_text() -> str:
    """Return the JSON Schema of mapping files."""
    return documents.read_text(os.path.join(documents.BUILT_IN, "schema.json"))


def architectures() -> list[str]:
    """Return the names of the known architectures."""
    return Registry().names()
