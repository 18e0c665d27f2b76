"""A user's file of pattern rules: enough for a one-off, with no architecture behind it."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..common.errors import MappingError
from ..common.remarks import Code
from ..registry.recipes import Recipe
from ..registry.sections import Section
from ..registry.settings import Settings
from ..tensors.values import Value, add_value
from .draft import Draft

_WILDCARD = re.compile(r"(\*|\{[a-z]\})")


class PatternRule:
    """`*` stands for any text and `{i}` for a number; `rename` gets them back."""

    def __init__(self, entry: Section) -> None:
        self.entry, self.place = entry, entry.place
        self.match: str = entry["match"]
        self.rename: str | None = entry.get("rename")
        self.wildcards = _WILDCARD.findall(self.match)
        self.kept_wildcards = _WILDCARD.findall(self.rename or self.match)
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
        try:
            self.recipe = Recipe.of({"as": "a b -> b a"} if entry.get("transpose") else entry)
        except ValueError as error:
            raise entry.error("as", f"{error}.") from None
        spelled = []
        for at, part in enumerate(_WILDCARD.split(self.match)):
            if at % 2 == 0:  # the text between two wildcards
                spelled.append(re.escape(part))
            else:
                spelled.append("(.*?)" if part == "*" else r"(\d+)")
        self._pattern = re.compile("".join(spelled), re.DOTALL)

    @property
    def settles_values(self) -> bool:
        """Whether it says what becomes of the values, and not only of the name."""
        return bool(self.recipe.pattern or self.entry.get("keep"))

    def fits(self, name: str) -> bool:
        """Whether the whole name matches."""
        return bool(self._pattern.fullmatch(name))

    def renamed(self, name: str) -> str:
        """The name that it gives."""
        match = self._pattern.fullmatch(name)
        if match is None or self.rename is None:
            return name
        found = list(zip(self.wildcards, match.groups()))
        stars = (text for wildcard, text in found if wildcard == "*")
        return _WILDCARD.sub(
            lambda m: next(stars) if m[0] == "*" else dict(found)[m[0]], self.rename
        )


class RuleFile:
    """For each tensor, the first rule that fits applies."""

    def __init__(self, document: Section, label: str) -> None:
        self.label = label
        self.rules = [PatternRule(entry) for entry in document["rules"]]
        self.otherwise: str = document.get("otherwise", "conventions")

    def first_for(self, name: str) -> PatternRule | None:
        """The rule that applies to a name, if any."""
        return next((rule for rule in self.rules if rule.fits(name)), None)

    def unused(self, names: Iterable[str]) -> list[PatternRule]:
        """The rules that apply to none of these names."""
        used = {self.first_for(name) for name in names}
        return [rule for rule in self.rules if rule not in used]

    def apply(self, values: dict[str, Value], settings: Settings) -> tuple[Draft, dict[str, Value]]:
        """What the rules settle, and the rest, renamed, for the conventions to settle."""
        settled = Draft("file")
        rest: dict[str, Value] = {}
        for name, value in values.items():
            rule = self.first_for(name)
            if rule is None:
                if self.otherwise == "stop":
                    raise MappingError(
                        f"{self.label}: no rule covers '{name}'.", "Add a rule for it."
                    )
                add_value(settled.outputs if self.otherwise == "keep" else rest, name, value)
            elif drop := rule.entry.get("drop"):
                settled.drop(value, drop if isinstance(drop, str) else f"by {rule.place}")
            elif rule.settles_values or self.otherwise != "conventions":
                try:
                    stored = rule.recipe.store([value], settings)
                except ValueError as error:
                    raise MappingError(
                        f"{rule.place}: '{name}': {error}.", "Narrow the rule's pattern."
                    ) from None
                settled.add(rule.renamed(name), stored)
            else:
                add_value(rest, rule.renamed(name), value)
        for rule in self.unused(values):
            text = f"{rule.place}: '{rule.match}' matches no tensor."
            settled.remark(Code.IDLE_FLAG, text, rule.match)
        return settled, rest
