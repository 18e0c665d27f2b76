"""`mappings list` and `mappings show`."""

from __future__ import annotations

from typing import Any

from ..core.report import Report
from ..core.text import table
from .layouts import Layout
from .registry import Registry


class Listing(Report):
    def lines(self) -> list[str]:
        lines = []
        for name, entry in self["architectures"].items():
            lines.append(f"{name}: {entry['about']}")
            lines += table(
                [
                    [
                        layout,
                        about["convention"],
                        f"default for {', '.join(about['default_for'])}"
                        if about["default_for"]
                        else "",
                    ]
                    for layout, about in entry["layouts"].items()
                ]
            )
        return lines


class Description(Report):
    def lines(self) -> list[str]:
        lines = [
            f"{self['architecture']}: {self['about']}",
            f"Settings: {', '.join(self['settings'])}",
        ]
        for name, layout in self["layouts"].items():
            lines += [
                "",
                f"{self['architecture']}/{name} ({layout['convention']}; heads "
                f"{', '.join(layout['heads'])})",
                f"  {layout['file']}",
            ]
            lines += table(
                [[" + ".join(t["holds"]), t["name"], t["as"]] for t in layout["tensors"]]
            )
            lines += [f"  ignores {glob}: {reason}" for glob, reason in layout["ignores"].items()]
            lines += [f"  note: {note}" for note in layout["agreement"]]
        return lines


def listing() -> Listing:
    registry, found = Registry(), {}
    for name in registry.names():
        layouts = registry.layouts(name)
        used = dict.fromkeys(
            c
            for layout in layouts
            for c in (layout.convention.name, *layout.document.get("default_for", ()))
        )
        defaults = {convention: registry.default_layout(name, convention) for convention in used}
        found[name] = {
            "about": registry.architecture(name).document.get("about", ""),
            "layouts": {
                layout.name: {
                    "convention": layout.convention.name,
                    "default_for": [
                        convention for convention, own in defaults.items() if own is layout
                    ],
                    "heads": list(layout.heads),
                }
                for layout in layouts
            },
        }
    return Listing(architectures=found)


def _described(layout: Layout, path: str) -> dict[str, Any]:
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
