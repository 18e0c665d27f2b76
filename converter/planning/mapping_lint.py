"""`mappings check`: rules that collide, never match or cannot be inverted."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import chain, product, repeat
from typing import NamedTuple

from ..common.errors import MappingError
from ..registry import documents, patterns
from ..registry.index import Registry
from ..registry.layouts import Layout, Variant
from ..tensors.tensor import Tensor
from ..tensors.values import Value, stored_values
from .layouts import completeness
from .layouts.match import Evidence
from .layouts.recognition import recognise
from .links.assembly import assemble
from .links.rules_file import PatternRule, RulesFile
from .named_mapping import NamedMapping, named_mapping
from .request import MappingChoice


class Lint(NamedTuple):
    """The files that were checked, and what is wrong with them."""

    checked: list[str]
    problems: list[str]


def check(mapping: str | None, tensors: Mapping[str, Tensor] | None) -> Lint:
    """Check a mapping's rules, and try them on `tensors` if those are given."""
    values, registry = stored_values(tensors or {}), Registry()
    named = named_mapping(MappingChoice(mapping or "auto"), registry)
    if mapping and named._replace(keeps_names=False) == NamedMapping():
        registry.architecture(mapping)  # "auto" and "none" name no file, and this says so
    if named.rules:
        checked, problems = [named.rules.label], list(_rule_problems(named.rules, values))
    elif named.links:
        checked, problems = [named.links.label], []  # reading it has checked it
    elif named.pairs:
        checked, problems = [named.pairs.label], named.pairs.doubts()
    else:
        names = [named.architecture] if named.architecture else registry.names()
        layouts = [layout for name in names for layout in registry.layouts(name)]
        layouts = [layout for layout in layouts if named.layout in (None, layout.name)]
        checked = [
            *map(registry.path, names),
            *(registry.path(layout.architecture.name, layout.name) for layout in layouts),
        ]
        for path in checked:
            documents.validated(documents.load(path))
        problems = [problem for layout in layouts for problem in _layout_problems(layout)]
        if values:
            problems += _misfits(layouts, values)
    return Lint([os.path.relpath(path) for path in checked], list(dict.fromkeys(problems)))


def _example(pattern: str) -> str:
    """Return a name that only a wildcard can match where this pattern has one."""
    return re.sub(r"\{[a-z]\}", "987654", pattern).replace("*", "\0")


def _rule_problems(file: RulesFile, values: dict[str, Value]) -> Iterator[str]:
    """Yield the rules that never match, cannot be inverted or write the same name."""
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
        port, rest = file.port(values, {})
        settled = assemble(port)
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
    """Yield a variant's colliding and unmatchable patterns, tried on the first few numbers."""
    architecture, table = variant.architecture, variant.table(variant.prefix)
    for binding in variant.bindings:
        pattern = variant.prefixed(binding, binding.rule.name, variant.prefix)
        slots = patterns.slots(pattern)
        for numbers in product(range(4), repeat=min(len(slots), 3)):
            index = tuple(zip(slots, chain(numbers, repeat(0))))  # any further slots stay at 0
            name = patterns.render(pattern, index)
            if variant.layout.respelled(name) != name:
                yield f"{binding.place}: '{pattern}' never matches: `respell` changes it."
            for other, _ in table.find(name):
                shares_numbers = (
                    architecture.declared.sparse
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
    stored = {module.name for binding in variant.bindings for module in binding.modules}
    for name, module in architecture.modules.items():
        if (
            variant.requires(module)
            and name not in stored
            and f"{name}.weight" not in architecture.ties
        ):
            yield (
                f"{variant.layout.place_of('modules')}: it cannot be inverted: the module "
                f"'{name}' has no name in it."
            )


def _misfits(layouts: list[Layout], values: dict[str, Value]) -> list[str]:
    """Return what the best layout lacks of a checkpoint, and the checkpoint of the layout."""
    matches = recognise(values, layouts, Evidence(None, {}, {}), [], insist=True)
    if not matches:
        return [
            f"{layout.place}: no rule matches a tensor of this checkpoint." for layout in layouts
        ]
    match = matches[0]
    place = match.variant.layout.place_of("modules")
    return [
        *(f"{place}: no rule covers '{name}'." for name in match.uncovered),
        *(
            f"{place}: '{name}' never matches a tensor of this checkpoint."
            for name in completeness.missing(match)
        ),
        *(f"{place}: {misfit}." for misfit in match.misfits),
    ]
