"""Architectures and their layouts, read from YAML and expanded into one rule per tensor."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from ..common.errors import ConverterError, UsageError, nearest
from ..common.names import Rename
from . import conventions, documents, patterns
from .conventions import Convention, Kind, Rule
from .declarations import ArchitectureFields, LayoutFields, fields_of
from .sections import Section
from .settings import Settings
from .storage_recipes import Recipe


class Module(NamedTuple):
    """One layer of an architecture, under a name that belongs to no library."""

    name: str
    kind: Kind
    shape: tuple[Any, ...] | None  # of its first tensor
    optional: bool
    bias: str  # required, optional or none
    in_head: bool  # outside the trunk's prefix

    @property
    def may_flatten(self) -> bool:
        """Whether it is a linear layer whose inputs are no size of the model, as an image's are."""
        return self.kind.name == "linear" and (self.shape or ())[-1:] == ("_",)

    def needs(self, role: str) -> bool:
        """Whether a whole model must store this tensor of it."""
        if role == "bias":
            return self.bias == "required"
        return self.kind.role(role).default is None


class Architecture:
    """A family of models: its modules, heads, ties and options."""

    def __init__(self, name: str, document: Section) -> None:
        self.name, self.document = name, document
        self.declared = fields_of(ArchitectureFields, document)
        self.modules: dict[str, Module] = {}
        for key in ("modules", "head_modules"):
            section = document.section(key)
            for module, entry in section.items():
                entry = entry if isinstance(entry, dict) else {"kind": entry}
                try:
                    kind = conventions.kind(entry["kind"])
                except ConverterError as error:
                    raise section.error(module, error.problem, error.remedy) from None
                bias = {True: "required", False: "none"}.get(entry.get("bias", True), "optional")
                shape = tuple(entry["shape"]) if "shape" in entry else None
                optional = entry.get("optional", False)
                self.modules[module] = Module(module, kind, shape, optional, bias, key != "modules")
        self.heads: Section = document.section("heads") if "heads" in document else _ONE_HEAD
        self.options: Section = document.section("options")
        self.model_types: list[str] = document.get("model_types", [])
        self.ties: dict[str, str] = document.get("ties", {})
        for head, entry in self.heads.items():
            for module in [*entry.get("needs", ()), *entry.get("unused", ())]:
                self.module(module, self.heads, head)

    def other_type(self, config: Mapping[str, Any]) -> str:
        """The model type that a config names, or for lack of one its class, if it is not ours."""
        types, named = self.document.get("model_types"), config.get("model_type")
        if not named:
            return self.other_class(config)
        return str(named) if types and named not in types else ""

    def other_class(self, config: Mapping[str, Any]) -> str:
        """The class that a config names, if that is of another family."""
        classes, types = config.get("architectures"), self.document.get("model_types")
        name = str(classes[0]) if types and classes and isinstance(classes, list) else ""
        return (
            ""
            if any(model_type.replace("-", "") in name.lower() for model_type in types or ())
            else name
        )

    def module(self, name: str, section: Section, key: str) -> Module:
        """The module of this name. The error points to `key` of `section`."""
        if name not in self.modules:
            problem = f"the architecture {self.name} has no module '{name}'."
            raise section.error(key, problem, nearest(name, self.modules).strip())
        return self.modules[name]

    def owner(self, role: str) -> tuple[Module, str] | None:
        """The module of a role pattern such as `block.{i}.query.weight`, and the rest."""
        for match in reversed(list(re.finditer(r"\.", role))):
            module, rest = self.modules.get(role[: match.start()]), role[match.end() :]
            if module and (
                rest in module.kind.roles or rest.rpartition(".")[2] in module.kind.roles
            ):
                return module, rest
        return None

    @cached_property
    def setting_names(self) -> list[str]:
        """Every size and switch that --set may name."""
        symbols = [s for module in self.modules.values() for s in module.shape or ()]
        names = [
            s.rpartition("*")[2]
            for s in symbols
            if isinstance(s, str) and s not in ("_", "...") and not patterns.slots(s)
        ]
        keys = self.document.section("config_keys")
        return sorted({"head", "tied", *names, *keys.values(), *self.document.section("formulas")})


_ONE_HEAD = Section()
_ONE_HEAD["base"] = Section()


class Binding(NamedTuple):
    """A rule of a layout, with the modules whose tensors it holds."""

    rule: Rule
    modules: tuple[Module, ...]
    role: str  # within each module
    stored_module: str  # the module's name in the library's model; "" for a lone tensor
    exceptional: bool  # the layout departs from its framework's convention here
    place: str
    write_only: bool = False
    stack: str = ""  # the slot whose modules lie along the first axis of one tensor


class Layout:
    """One library's names for an architecture."""

    def __init__(self, architecture: Architecture, name: str, document: Section) -> None:
        self.architecture, self.name, self.document = architecture, name, document
        self.declared, self.place = fields_of(LayoutFields, document), document.place
        try:
            self.convention: Convention = conventions.convention(document.get("convention", ""))
        except ConverterError as error:
            raise document.error("convention", error.problem, error.remedy) from None
        self.heads = document.section("heads") if "heads" in document else _ONE_HEAD
        self.switches = document.section("variants")
        self._respellings = [Rename(old, new) for old, new in document.section("respell").items()]
        self._tower_prefixes: list[tuple[str, str]] = [
            (other, first)
            for first, *others in document.section("towers").values()
            for other in others
        ]
        for head in self.heads:
            if head not in architecture.heads:
                raise self.heads.error(head, f"the architecture has no head '{head}'.")

    def __str__(self) -> str:
        return f"{self.architecture.name}/{self.name}"

    def place_of(self, key: str) -> str:
        """Return the file and line of one of the layout's keys."""
        return self.document.where(key)

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of ours, and not a user's."""
        return self.document.place.startswith(documents.BUILT_IN)

    @property
    def is_tested(self) -> bool:
        """Whether the project's tests run somebody else's model on it."""
        return self.is_built_in and bool(self.document.get("model") or self.document.get("judge"))

    def respelled(self, name: str) -> str:
        """A stored name in today's spelling, with any Keras model name replaced by `{scope}`."""
        if "scope" in self.document:
            name = re.sub(r"^([^/]+)/[^/]+/", r"\1/{scope}/", name)
        for respell in self._respellings:
            name = respell(name)
        for other, first in self._tower_prefixes:
            if name.startswith(other) and not name.startswith(first):
                return first + name.removeprefix(other)
        return name

    def variants(self) -> Iterator[Variant]:
        """Each combination of a head and the switches."""
        for head, *values in product(self.heads, *self.switches.values()):
            yield Variant(self, head, dict(zip(self.switches, values)))

    def variant(self, head: str, settings: Mapping[str, Any]) -> Variant:
        """The variant for a head, with each switch as `settings` say, or at its first value."""
        choices = {}
        for switch, values in self.switches.items():
            wanted = str(settings.get(switch)).lower()
            choices[switch] = wanted if wanted in values else next(iter(values))
        return Variant(self, head, choices)


class Variant:
    """A layout with its head and its switches chosen: the names of one concrete model."""

    def __init__(self, layout: Layout, head: str, choices: dict[str, str]) -> None:
        self.layout, self.head, self.choices = layout, head, choices
        self.architecture, self.convention = layout.architecture, layout.convention
        document = layout.document
        for switch, value in choices.items():
            document = document.merged(layout.switches[switch][value])
        self.document = document.merged(layout.heads[head])
        self.prefixes = [self.worded(prefix) for prefix in self.document.get("prefixes", [""])]
        usual = self.prefixes[0 if head == "base" else -1]
        self.prefix: str = self.worded(self.document.get("prefix", usual))
        entry = self.architecture.heads[head]
        self.needed: list[str] = entry.get("needs", [])
        self.unused: list[str] = entry.get("unused", [])

    def __str__(self) -> str:
        return str(self.layout)

    @cached_property
    def declared(self) -> LayoutFields:
        """What the layout's file declares for this head and these switches."""
        return fields_of(LayoutFields, self.document)

    def worded(self, text: str) -> str:
        """With `{class}` and the layout's own words filled in."""
        text = text.replace("{class}", self.document.get("class", ""))
        for word, spelling in self.document.section("words").items():
            text = text.replace(f"{{{word}}}", spelling)
        return text

    def tower_of(self, module: str) -> str:
        """The prefix of the tower that a module lies in, if any."""
        prefixes = self.document.section("towers").get(module.partition(".")[0], [""])
        return str(prefixes[0])

    def scoped(self, name: str) -> str:
        """With the Keras model's name in place of `{scope}`."""
        return name.replace("{scope}", self.document.get("scope", ""))

    def holds(self, module: Module) -> bool:
        """Whether its model has this module."""
        return not module.in_head or module.name in self.needed or module.name in self.unused

    def requires(self, module: Module) -> bool:
        """Whether a file must have this module to be of this variant."""
        if module.name in self.document.section("folds"):
            return False
        return module.name in self.needed or not (module.optional or module.in_head)

    @cached_property
    def bindings(self) -> list[Binding]:
        """A rule for each stored tensor, in the layout's order."""
        found: list[Binding] = []
        for key, expand in (("modules", self._module_bindings), ("tensors", self._tensor_bindings)):
            section = self.document.section(key)
            for name, entry in section.items():
                try:
                    found += [b for b in expand(section, name, entry) if self.holds(b.modules[0])]
                except ValueError as error:
                    raise section.error(name, f"{error}.") from None
        for binding in found:
            slots = tuple(sorted([*patterns.slots(binding.rule.name), *binding.stack]))
            if any(patterns.slots(role) != slots for role in binding.rule.roles):
                problem = (
                    f"'{binding.rule.name}' cannot be inverted: its slots differ from "
                    f"'{binding.rule.roles[0]}'."
                )
                raise Section(binding.place).error("", problem)
        return found

    def _module_bindings(self, section: Section, key: str, entry: Any) -> Iterator[Binding]:
        """A module's tensors, as its convention stores them unless the entry says otherwise."""
        entry = entry if isinstance(entry, dict) else {"name": entry}
        modules = tuple(self.architecture.module(m, section, key) for m in entry.get("join", [key]))
        name, kind = self.tower_of(modules[0].name) + self.worded(entry["name"]), modules[0].kind
        own_names, own_patterns = entry.get("names", {}), entry.get("as", {})
        if any(patterns.slots(rule.name) for rule in self.convention.forms[kind.name][0]):
            raise ValueError(f"list the tensors of a {kind.name} layer under `tensors`")
        for rule in self.convention.forms[kind.name][0]:
            role = rule.roles[0]
            if (role == "bias" and modules[0].bias == "none") or role not in entry.get(
                "only", [role]
            ):
                continue
            if role in self.document.section("omits").get(kind.name, ()):
                continue
            recipe = rule.recipe
            is_exceptional = role in own_patterns or "plus" in entry or "skip" in entry
            if is_exceptional or len(modules) > 1:
                recipe = Recipe.of({**entry, "as": own_patterns.get(role, recipe.pattern)})
            renames = self.document.section("names").get(kind.name, {})
            leaf = own_names.get(role, renames.get(role, rule.name))
            roles = tuple(f"{module.name}.{role}" for module in modules for role in rule.roles)
            full = Rule(self.convention.join(name, leaf), roles, recipe)
            yield Binding(full, modules, role, name, is_exceptional, section.where(key))

    def _tensor_bindings(self, section: Section, key: str, entry: Any) -> Iterator[Binding]:
        rule = Rule.of(self.worded(key), entry)
        owners = [self.architecture.owner(role) for role in rule.roles]
        if not all(owners):
            raise ValueError(f"the architecture has no tensor '{rule.roles[owners.index(None)]}'")
        known = [owner for owner in owners if owner]
        entry = entry if isinstance(entry, dict) else {}
        modules = tuple(module for module, _ in known)
        rule = rule._replace(name=self.tower_of(modules[0].name) + rule.name)
        binding = Binding(rule, modules, known[0][1], "", True, section.where(key))
        yield binding._replace(
            write_only=entry.get("write_only", False), stack=entry.get("stack", "")
        )

    def prefixed(self, binding: Binding, name: str, prefix: str) -> str:
        """A name with the trunk's prefix, unless it lies in a head or starts with `^`."""
        in_trunk = not binding.modules[0].in_head and not name.startswith("^")
        return (prefix if in_trunk else "") + name.removeprefix("^")

    def table(self, prefix: str) -> patterns.Table[Binding]:
        """Finds the binding of a stored name."""
        table: patterns.Table[Binding] = patterns.Table()
        for binding in self.bindings:
            if not binding.write_only:
                table.add(self.prefixed(binding, binding.rule.name, prefix), binding)
        return table

    def model_name(self, settings: Settings) -> str:
        """The layout's `model`, in which a setting may stand, as in `resnet{depth}`."""
        model = self.worded(self.declared.model)
        for name in self.architecture.setting_names:
            if f"{{{name}}}" in model:
                word = str(settings[name])
                if not re.fullmatch(r"\w+", word):
                    raise UsageError(f"The setting '{name}' is '{word}', which names no model.")
                model = model.replace(f"{{{name}}}", word)
        return model

    def adjustments(self, settings: Settings) -> list[str]:
        """The lines of Python that make the library's model compute what these settings say."""
        conditional = self.declared.adjustments.items()
        return [
            line for wanted, lines in conditional if settings.evaluate(wanted) for line in lines
        ]

    def stores_like(self, other: Variant) -> bool:
        """Whether the two have the very same names and recipes."""
        return [b.rule for b in self.bindings] == [b.rule for b in other.bindings]
