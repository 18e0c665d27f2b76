"""`mappings`: list, show and check mapping files."""

from __future__ import annotations

import os

from ..checkpoint.weights import open_weights
from ..common.records import Json
from ..planning import mapping_lint
from ..registry import documents
from ..registry.index import Registry
from ..registry.layouts import Layout
from ..reports.mappings import Description, Findings, Listing


def listing() -> Listing:
    """Every architecture, with its layouts."""
    registry = Registry()
    return Listing(architectures={name: _listed(registry, name) for name in registry.names()})


def _listed(registry: Registry, architecture: str) -> Json:
    layouts = registry.layouts(architecture)
    defaults = {}  # the layout that is written for each convention
    for layout in layouts:
        for convention in (layout.convention.name, *layout.document.get("default_for", ())):
            defaults[convention] = registry.default_layout(architecture, convention)
    entries = {
        layout.name: {
            "convention": layout.convention.name,
            "default_for": [convention for convention, own in defaults.items() if own is layout],
            "heads": list(layout.heads),
        }
        for layout in layouts
    }
    about = registry.architecture(architecture).document.get("about", "")
    return {"about": about, "layouts": entries}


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
        "tensors": list(tensors.values()),
        "ignores": layout.document.section("ignore"),
        "agreement": layout.document.get("agreement", []),
    }


def describe(name: str) -> Description:
    """An architecture with its layouts, or for `ARCH/LAYOUT` with that one."""
    registry = Registry()
    name, _, only = name.partition("/")
    architecture = registry.architecture(name)
    layouts = [registry.layout(name, only)] if only else registry.layouts(name)
    return Description(
        architecture=name,
        about=architecture.document.get("about", ""),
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
