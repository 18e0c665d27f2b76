"""How a target spells each operator and layer. docs/writing-models.md has the format."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..frameworks.child.operator_rules import FUNCTIONS, Rule
from .targets import TABLES

_IN_CODE = {"self", "result"}  # names that are no arguments


class Entry(NamedTuple):
    """One way to write an operator or a layer."""

    code: str
    rule: Rule
    holds: Sequence[str] = ()  # a layer's tensors, as patterns; `.T` marks a transposed one
    call: str = "layer(input)"


class Table(NamedTuple):
    """All that is known of one target."""

    title: str
    imports: Sequence[str]
    syntax: Mapping[str, str]
    operators: Mapping[str, Sequence[Entry]]
    layers: Mapping[str, Sequence[Entry]]
    helpers: Mapping[str, str]  # definitions that are written where the code uses them
    defaults: Mapping[str, Any]  # of keywords, which are then left out
    reserved: frozenset[str]  # the names that the written file defines, imports or passes down
    attributes: Mapping[str, str]  # what a class assigns if its methods read `self.NAME`
    keeps: Sequence[str]  # the source's layers whose tensors stay as they are
    derives: bool  # a written class may derive from a real layer

    @property
    def has_channels_last(self) -> bool:
        """Whether its layers take images with their channels last."""
        return "given_image" in self.operators

    def rules(self) -> dict[str, list[Rule]]:
        """Return when each operator can be written, for the runner that decomposes the rest."""
        return {name: [entry.rule for entry in own] for name, own in self.operators.items()}

    def for_operator(
        self, name: str, values: Mapping[str, Any], stated: Sequence[str]
    ) -> Entry | None:
        """Return the first entry that applies to an operation."""
        entries = self.operators.get(name, ())
        return next((entry for entry in entries if entry.rule.applies(values, stated)), None)

    def for_layer(self, name: str, settings: Mapping[str, Any]) -> Entry | None:
        """Return the first entry that applies to a layer with these settings."""
        entries = self.layers.get(name, ())
        return next((entry for entry in entries if entry.rule.applies(settings, ())), None)


@cache
def table_for(target: str) -> Table:
    """Return a target's table. Its own entries come before those of the tables that it extends."""
    files = _with_extended(target)

    def merged(section: str) -> dict[str, Any]:
        return {key: value for file in files[::-1] for key, value in file.get(section, {}).items()}

    def joined(section: str) -> list[str]:
        return [item for file in files[::-1] for item in file.get(section, ())]

    syntax, helpers, imports = merged("syntax"), merged("helpers"), joined("imports")
    passed = (syntax[key].partition("=")[0] for key in syntax if key.startswith("passed_to_"))
    imported = (line.split()[-1] for line in imports)
    reserved = frozenset({*helpers, *imported, *passed})

    def entries(section: str) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for names, listed in (item for file in files for item in file.get(section, {}).items()):
            for name in names.split():
                for entry in listed if isinstance(listed, list) else [listed]:
                    found.setdefault(name, []).append(_entry(entry, name, reserved))
        return found

    return Table(
        files[0]["title"],
        imports,
        syntax,
        entries("operators"),
        entries("layers"),
        helpers,
        merged("defaults"),
        reserved,
        merged("attributes"),
        joined("keeps"),
        all(file.get("derives", True) for file in files),
    )


def _with_extended(target: str) -> list[dict[str, Any]]:
    """Return a table's file, and then those that it extends, with the target's `names` in them."""
    files = [yaml.safe_load(Path(TABLES, f"{target}.yaml").read_text("utf-8"))]
    names = files[0]["names"]
    used = re.compile(rf"\b({'|'.join(names)})(?=\.[\w$]|\()")
    while extended := files[-1].get("extends"):
        text = Path(TABLES, f"{extended}.yaml").read_text("utf-8")
        files.append(yaml.safe_load(used.sub(lambda name: names[name[0]], text)))
    return files


def _entry(declared: str | dict[str, Any], name: str, reserved: frozenset[str]) -> Entry:
    fields = {"code": declared} if isinstance(declared, str) else dict(declared)
    code, when = fields.pop("code").replace("$name", name), fields.pop("when", "")
    uses = set(fields.pop("ignores", ()))
    for tree in map(ast.parse, (code, when)):
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        bound |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        uses |= {node.id for node in names if id(node) not in called} - bound
    return Entry(code, Rule(sorted(uses - reserved - _IN_CODE - {*FUNCTIONS}), when), **fields)
