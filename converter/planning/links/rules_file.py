"""A user's file of pattern rules: enough for a one-off, with no architecture behind it."""

import re
from collections.abc import Iterable

from ...common.errors import MappingError
from ...common.records import Config
from ...common.remarks import Code, Remark
from ...registry import patterns
from ...registry.sections import Section
from ...registry.storage_recipes import Recipe
from ...tensors.values import Value, add_value
from .link import Link, Port


class PatternRule:
    """`*` stands for any text and `{i}` for a number; `rename` gets them back."""

    def __init__(self, entry: Section) -> None:
        self.entry, self.place = entry, entry.place
        self.match: str = entry["match"]
        self.rename: str | None = entry.get("rename")
        self.wildcards = patterns.wildcards(self.match)
        self.kept_wildcards = patterns.wildcards(self.rename or self.match)
        if self.wildcards.count("*") > 3:
            raise entry.error("match", "a pattern may hold up to three '*'.")
        for wildcard in self.kept_wildcards:
            if (
                self.kept_wildcards.count("*") > self.wildcards.count("*")
                or wildcard not in self.wildcards
            ):
                raise entry.error("rename", f"'{self.match}' gives no value for {wildcard}.")
        if "drop" in entry and len(entry) > 2:
            raise entry.error("drop", "a rule that drops can do nothing else.")
        self.axes: str = "a b -> b a" if entry.get("transpose") else entry.get("as", "")
        try:
            Recipe.of({"as": self.axes})
        except ValueError as error:
            raise entry.error("as", f"{error}.") from None

    def renamed(self, name: str) -> str | None:
        """Return the tensor's new name, or None if the rule does not match it."""
        new_name = patterns.rewritten(name, self.match, self.rename or "")
        return name if new_name is not None and self.rename is None else new_name


class RulesFile:
    """A rules file. For each tensor, the first rule that fits applies."""

    def __init__(self, document: Section, label: str) -> None:
        self.label = label
        self.rules = [PatternRule(entry) for entry in document["rules"]]
        self.otherwise: str = document.get("otherwise", "conventions")

    def first_for(self, name: str) -> PatternRule | None:
        """Return the rule that applies to a name, if any."""
        return next((rule for rule in self.rules if rule.renamed(name) is not None), None)

    def unused(self, names: Iterable[str]) -> list[PatternRule]:
        """Return the rules that apply to none of these names."""
        used = {self.first_for(name) for name in names}
        return [rule for rule in self.rules if rule not in used]

    def port(self, values: dict[str, Value], settings: Config) -> tuple[Port, dict[str, Value]]:
        """Return the links that the rules settle, and the other tensors under their new names."""
        settled: dict[str, Value] = {}
        port = Port("file", self.label, None, settled)
        rest: dict[str, Value] = {}
        for name, value in values.items():
            rule = self.first_for(name)
            if rule is None and self.otherwise == "stop":
                raise MappingError(f"{self.label}: no rule covers '{name}'.", "Add a rule for it.")
            link = Link(name, (name,))
            if rule:
                to, sizes = rule.renamed(name) or "", tuple(settings.items())
                link = Link(to, (name,), write=rule.axes, sizes=sizes, place=rule.place)
                port.asked_settings.update(re.findall(r"\w+", rule.axes))
            if rule and (drop := rule.entry.get("drop")):
                port.dropped[name] = drop if isinstance(drop, str) else f"by {rule.place}"
            elif link.write or (rule and rule.entry.get("keep")) or self.otherwise != "conventions":
                port.links.append(link)
            else:
                add_value(rest, link.to, value)
                continue
            settled[name] = value
        for rule in self.unused(values):
            text = f"{rule.place}: '{rule.match}' matches no tensor."
            port.remarks.append(Remark(Code.IDLE_FLAG, text, [rule.match]))
        return port, rest
