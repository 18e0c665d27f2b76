"""`mappings check`: rules that collide, never match or cannot be inverted."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from itertools import product

from ..core.errors import MappingError
from ..core.report import Report
from ..core.tensor import Tensor
from ..core.text import plural
from . import completeness, files, patterns
from .layouts import Layout, Variant
from .plan import Value
from .recognition import Evidence, recognise
from .registry import Registry
from .rule_file import PatternRule, RuleFile
from .settings import Settings


class Findings(Report):
    def lines(self) -> list[str]:
        verdict = plural(len(self["problems"]), "problem") if self["problems"] else "No problems"
        return [*self["problems"], f"{verdict} in {plural(len(self['checked']), 'file')}."]


def check(mapping: str | None, tensors: Mapping[str, Tensor] | None) -> Findings:
    """With `tensors`, the rules are also tried on them."""
    values = {name: Value(tensor, (name,)) for name, tensor in (tensors or {}).items()}
    registry = Registry()
    found = registry.resolve(mapping) if mapping else None
    if isinstance(found, RuleFile):
        checked, problems = [found.label], list(_rule_problems(found, values))
    elif found is not None and not isinstance(found, tuple):
        checked, problems = [found.label], found.doubts()
    else:
        names = [found[0]] if found else registry.names()
        layouts = [
            own
            for name in names
            for own in registry.layouts(name)
            if not found or found[1] in (None, own.name)
        ]
        checked = [
            *map(registry.path, names),
            *(registry.path(own.architecture.name, own.name) for own in layouts),
        ]
        for path in checked:
            files.validated(files.load(path))
        problems = [problem for layout in layouts for problem in _layout_problems(layout)]
        problems += _misfits(layouts, values) if values else []
    problems = list(dict.fromkeys(problems))
    return Findings(
        ok=not problems, checked=[os.path.relpath(path) for path in checked], problems=problems
    )


def _example(pattern: str) -> str:
    """A name that only a wildcard can match where this pattern has one."""
    return re.sub(r"\{[a-z]\}", "987654", pattern).replace("*", "\0")


def _rule_problems(file: RuleFile, values: dict[str, Value]) -> Iterator[str]:
    written: list[PatternRule] = []
    for rule in file.rules:
        first = file.first_for(_example(rule.match))
        if first and first is not rule:
            yield (
                f"{rule.place}: '{rule.match}' never matches: {first.place} takes its names first."
            )
        elif values and rule in file.unused(values):
            yield f"{rule.place}: '{rule.match}' never matches a tensor of this checkpoint."
        elif "drop" not in rule.entry:
            if rule.wildcards.count("*") != rule.kept_wildcards.count("*") or set(
                rule.wildcards
            ) != set(rule.kept_wildcards):
                yield (
                    f"{rule.place}: it cannot be inverted: '{rule.rename}' loses a wildcard of "
                    f"'{rule.match}', so names collide."
                )
            for other in written:
                if _example(other.rename or other.match) == _example(rule.rename or rule.match):
                    yield (
                        f"{rule.place}: it collides with {other.place}: both write "
                        f"'{rule.rename or rule.match}'."
                    )
            written.append(rule)
    try:
        settled, rest = file.apply(values, Settings())
        for name, value in rest.items():
            settled.add(name, value)
    except MappingError as error:
        yield f"{file.label}: on this checkpoint: {error.problem}"


def _layout_problems(layout: Layout) -> Iterator[str]:
    for variant in layout.variants():
        try:
            yield from _variant_problems(variant)
        except MappingError as error:
            yield error.problem


def _variant_problems(variant: Variant) -> Iterator[str]:
    architecture, document, table = (
        variant.architecture,
        variant.document,
        variant.table(variant.prefix),
    )
    names = []
    for binding in variant.bindings:
        pattern = variant.prefixed(binding, binding.rule.name, variant.prefix)
        slots = patterns.slots(pattern)
        for numbers in product(range(4), repeat=min(len(slots), 3)):
            names.append(
                name := patterns.render(pattern, tuple(zip(slots, (*numbers, *[0] * len(slots)))))
            )
            if variant.layout.respelled(name) != name:
                yield f"{binding.place}: '{pattern}' never matches: `respell` changes it."
            for other, _ in table.find(name):
                shares_numbers = (
                    architecture.document.get("sparse")
                    and other.modules[0].kind != binding.modules[0].kind
                )
                if (
                    variant.bindings.index(other) < variant.bindings.index(binding)
                    and not shares_numbers
                ):
                    yield (
                        f"{binding.place}: it collides with {other.place}: both are stored as "
                        f"'{other.rule.name}'."
                    )
    if (marker := document.get("marker")) and not any(marker in name for name in names):
        yield f"{document.where('marker')}: the marker '{marker}' never matches: no name holds it."
    stored = {module.name for binding in variant.bindings for module in binding.modules}
    for name, module in architecture.modules.items():
        if (
            variant.requires(module)
            and name not in stored
            and f"{name}.weight" not in architecture.ties
        ):
            yield (
                f"{document.where('modules')}: it cannot be inverted: the module '{name}' has no "
                "name in it."
            )


def _misfits(layouts: list[Layout], values: dict[str, Value]) -> list[str]:
    matches = recognise(values, layouts, Evidence(None, {}, {}), [], insist=True)
    if not matches:
        return [
            f"{layout.document.place}: no rule matches a tensor of this checkpoint."
            for layout in layouts
        ]
    match = matches[0]
    place = match.variant.document.where("modules")
    return [
        *(f"{place}: no rule covers '{name}'." for name in match.uncovered),
        *(
            f"{place}: '{name}' never matches a tensor of this checkpoint."
            for name in completeness.missing(match)
        ),
        *(f"{place}: {misfit}." for misfit in match.misfits),
    ]
