"""A source's tensors read through one variant of a layout, and what their shapes say."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ...common.errors import MappingError
from ...common.names import matches
from ...common.questions import question
from ...common.records import Config, Json
from ...common.remarks import Code, Remark
from ...common.text import flag
from ...registry import conventions, patterns, presets, storage_recipes
from ...registry.layouts import Binding, Module, Variant
from ...registry.model_options import ABSENT, lookup
from ...registry.patterns import Index
from ...registry.settings import MissingSetting, Settings, parse_value
from ...registry.words import is_buffer
from ...tensors import boxes
from ...tensors.operations import Constant
from ...tensors.tensor import Tensor
from ...tensors.values import Value

_MOST_EXPERTS = 1 << 12


class Evidence(NamedTuple):
    """What is known of a source besides its tensors."""

    convention: str | None
    config: Config
    given: Json  # from --set
    owns_config: bool = False  # the config is this model's, whatever it says


class MatchedTensor(NamedTuple):
    """A stored tensor, with the rule and the block numbers that it fits."""

    name: str  # as in the source
    binding: Binding
    numbers: Index


class Match:
    """The source's tensors, read through one variant of a layout."""

    def __init__(
        self, variant: Variant, prefix: str, values: Mapping[str, Value], spelled: Mapping[str, str]
    ) -> None:
        self.variant, self.prefix, self.values = variant, prefix, values
        self.found: list[MatchedTensor] = []
        self.ignored: dict[str, str] = {}
        self.uncovered: list[str] = []
        self.roles: dict[str, Value] = {}  # as the reference framework stores them
        self.waiting: dict[str, MissingSetting] = {}  # roles that cannot be read without a setting
        self.copies: list[tuple[str, Value]] = []
        self.misfits: list[str] = []
        self.settings = Settings()
        self.config: Config = {}
        self.foreign = ""  # the model type that its config names, where that is another
        self.stated: Json = {}  # the settings that its config gives
        self.contradictions: Json = {}  # those of them that the shapes deny
        self.remarks: list[Remark] = []
        table = variant.table(prefix)
        ignore = variant.declared.ignore
        for name in values:
            fits = list(table.find(spelled[name]))
            if len(fits) > 1:
                fits = [fit for fit in fits if self._has_rank(*fit)] or fits
            if fits:
                self.found += self._parts(name, *fits[0])
            elif ignore and (glob := next((g for g in ignore if matches(name, g)), None)):
                self.ignored[name] = ignore[glob]
            else:
                self.uncovered.append(name)
        self.present: dict[str, set[Index]] = {}
        for _, binding, index in self.found:
            for module in binding.modules:
                self.present.setdefault(module.name, set()).add(index)

    def _parts(self, name: str, binding: Binding, index: Index) -> list[MatchedTensor]:
        """Return a tensor's match, or one for each expert if it is a stack of experts."""
        shape = self.values[name].tensor.shape
        if not binding.stack:
            return [MatchedTensor(name, binding, index)]
        if len(shape) < 2 or not 0 < shape[0] <= _MOST_EXPERTS:
            self.uncovered.append(name)
            return []
        indexes = (tuple(sorted([*index, (binding.stack, at)])) for at in range(shape[0]))
        return [MatchedTensor(name, binding, index) for index in indexes]

    @property
    def explained(self) -> int:
        """How many of the source's tensors the layout has a rule for."""
        return len(self.values) - len(self.uncovered)

    def _has_rank(self, binding: Binding, index: Index) -> bool:
        """Return whether a module's first tensor has the rank that the binding expects."""
        first = next(b for b in self.variant.bindings if b.modules == binding.modules)
        name = patterns.render(self.variant.prefixed(first, first.rule.name, self.prefix), index)
        shape = self.values[name].tensor.shape if name in self.values else ()
        return len(shape) == len(first.modules[0].kind.role(first.role).shape)

    @property
    def absent_modules(self) -> list[Module]:
        """The modules that this variant requires, and of which no tensor was found."""
        return absent_modules_of(self.variant, self.present)

    def read(self, evidence: Evidence) -> None:
        """Undo the layout's operations, and check every shape against the architecture."""
        architecture, settings = self.variant.architecture, self.settings
        evidence = evidence._replace(
            config=presets.in_common_dialect(self.variant, evidence.config)
        )
        settings.given, settings.formulas = (
            evidence.given,
            architecture.declared.formulas,
        )
        keys = {
            **architecture.declared.config_keys,
            **self.variant.declared.reads_config,
        }
        self._read_all(plain=True)
        settings.configured = dict(self.variant.declared.sets)
        stated = {
            name: v
            for key, name in keys.items()
            if (v := _lookup(evidence.config, key)) is not None
        }
        if self._takes_config(stated, evidence):
            self.config, self.stated = evidence.config, stated
            settings.configured.update(stated)
            settings.stated = frozenset(stated)
        self._read_all(plain=False)
        self._unfold()

    def _unfold(self) -> None:
        """A module that this layout adds into another has nothing left to add."""
        for module, host in self.variant.declared.folds.items():
            if table := self.roles.get(f"{host}.weight"):
                role, shape = f"{module}.weight", (1, *table.tensor.shape[1:])
                self.roles[role] = Value.made(Constant(table.tensor.dtype, shape, 0))
                self.settings.shapes[role] = shape
                sizes = self.variant.architecture.modules[module].shape or ()
                conventions.bind(sizes, shape, self.settings.measured)

    def _takes_config(self, stated: Json, evidence: Evidence) -> bool:
        """Return whether to use the config. One that contradicts the shapes may be another's."""
        measured = self.settings.measured
        sizes = [name for name in stated if name in measured and name != "labels"]
        wrong = {name: stated[name] for name in sizes if stated[name] != measured[name]}
        architecture = self.variant.architecture
        other = architecture.other_type(evidence.config)
        is_typed = bool(architecture.model_types)
        is_ours = not other if is_typed else not evidence.config.get("model_type")
        if evidence.owns_config or (sizes and not wrong):
            self.foreign = other
        if not wrong:
            return bool(sizes) or is_ours
        if len(wrong) < len(sizes):
            self.contradictions = wrong
        is_taken = evidence.owns_config and 2 * len(wrong) < len(sizes)
        if evidence.owns_config or is_ours:
            self.remarks += self._about_contradictions(wrong, is_taken, evidence)
        return is_taken

    def _about_contradictions(
        self, wrong: Json, is_taken: bool, evidence: Evidence
    ) -> list[Remark]:
        """Return a remark on the sizes that a config misstates, unless --set corrects them all."""
        measured = self.settings.measured
        if is_taken and wrong.keys() <= evidence.given.keys():
            return []
        said = ", ".join(f"{name} = {size} (not {measured[name]})" for name, size in wrong.items())
        outcome = "Its other settings are used" if is_taken else "It is ignored"
        text = f"The config contradicts the shapes, with {said}. {outcome}."
        remedy, asked = "Put the model's own config.json beside the weights.", []
        if is_taken:
            corrected = " ".join(flag("set", f"{name}={measured[name]}") for name in wrong)
            remedy += f" If the rest of this one is right, pass {corrected}"
            asked = [question("The config", f"it has {said}", [corrected])]
        remark = Remark(Code.CONTRADICTED_CONFIG, text, list(wrong), remedy, asked)
        # Beside a lone file, it is probably another model's.
        return [remark if evidence.owns_config else remark._replace(lowered_to="warning")]

    def strays(self) -> list[str]:
        """Return the weights inside numbered blocks that the architecture does not have."""
        variant, blocks = self.variant, set()
        if not self.uncovered or variant.architecture.declared.sparse:
            return []
        for binding in variant.bindings:
            pattern = variant.prefixed(binding, binding.rule.name, self.prefix)
            if slot := patterns.SLOT.search(pattern):
                number = r"(_\d+)?" if slot[1] else r"\d+"
                blocks.add(re.escape(pattern[: slot.start()]) + number + "[./]")
        inside = re.compile("|".join(blocks) or "(?!)")
        return [
            name
            for name in self.uncovered
            if inside.match(variant.layout.respelled(name))
            and not is_buffer(name, self.values[name].tensor)
        ]

    def objection(self) -> str:
        """Return why the model is not this architecture although its names fit, or ""."""
        name = self.variant.architecture.name
        if strays := self.strays():
            return f"It resembles {name}, but its blocks hold more, such as '{strays[0]}'."
        odd = self.misfits or self.uncovered
        if odd and self.variant.architecture.declared.has_relatives:
            return f"It resembles {name}, but differs in '{odd[0].partition(' ')[0].rstrip(':')}'."
        if self.foreign:
            return (
                f"It resembles {name}, but its config names the type '{self.foreign:.60}', which "
                f"may compute otherwise. To convert it as that, pass --mapping {name}"
            )
        return ""

    def _read_all(self, plain: bool) -> None:
        """Read the plain tensors, or else those that need the settings which the plain tell."""
        sizes: dict[tuple[str, Index], dict[str, int]] = {}
        # A module's own tensor is the one that its model reads, so it comes before any second name.
        for name, binding, index in sorted(self.found, key=lambda f: not f.binding.stored_module):
            rule, value = binding.rule, self.values[name]
            needs_settings = "(" in rule.recipe.pattern or rule.recipe.times
            if plain != (len(rule.roles) == 1 and not needs_settings):
                continue
            roles = [patterns.render(role, index) for role in rule.roles]
            if binding.stack:
                value = storage_recipes.unstacked(value, dict(index)[binding.stack])
            try:
                parts = rule.recipe.load(value, len(roles), self.settings)
            except MissingSetting as error:
                self.waiting.update(dict.fromkeys(roles, error))
                for role in roles:
                    self.settings.shapes.setdefault(role, None)
                continue
            except (ValueError, MappingError) as error:
                self.misfits.append(f"{name}: {error} ({binding.place})")
                continue
            for role, part, module in zip(roles, parts, binding.modules * len(roles)):
                own_sizes = sizes.setdefault((module.name, index), {})
                if not self._fits(module, role, index, part.tensor, own_sizes):
                    self.misfits.append(
                        f"{name} is {boxes.show(value.tensor.shape)}, which does not fit the other "
                        "tensors"
                    )
                if role in self.roles:
                    self.copies.append((role, part))
                else:
                    self.roles[role], self.settings.shapes[role] = part, part.tensor.shape

    def _fits(
        self, module: Module, role: str, index: Index, tensor: Tensor, sizes: dict[str, int]
    ) -> bool:
        role_name = role.split(".", module.name.count(".") + 1)[-1]
        is_first = role_name == next(iter(module.kind.roles))
        if is_first and module.shape:  # a size such as `width{s}` is one for each stage
            shape = tuple(
                patterns.render(s, index) if isinstance(s, str) else s for s in module.shape
            )
            if not conventions.bind(shape, tensor.shape, self.settings.measured):
                return False
        return module.kind.fits(role_name, tensor.shape, sizes)

    def is_a_share(self) -> str:
        """Return why the source is one rank's share of a tensor-parallel model, or ""."""
        for declared in (self.variant.architecture.declared, self.variant.declared):
            for condition, reason in declared.partial_when.items():
                if self.holds(condition):
                    return str(reason)
        measured = self.settings.measured
        ratios = {
            size / measured[name] if isinstance(size, int) and measured[name] else 0.0
            for name, size in self.contradictions.items()
        }
        if len(self.contradictions) > 1 and len(ratios) == 1 and min(ratios) in range(2, 1025):
            sizes = " and ".join(self.contradictions)
            return f"its config makes {sizes} {min(ratios):.0f} times as large as they are"
        return ""

    def known_kinds(self) -> dict[str, str]:
        """Return each tensor's kind, where the layout stores it by its framework's convention."""
        modules = {f.name: f.binding.modules[0] for f in self.found if not f.binding.exceptional}
        return {
            name: module.kind.name
            for name, module in modules.items()
            if module.kind.name != "parameter" and not module.may_flatten
        }

    def holds(self, condition: Any) -> bool:
        """Evaluate a mapping's condition. One that cannot be evaluated is false."""
        try:
            return bool(self.settings.evaluate(condition))
        except MappingError:
            return False

    @property
    def is_typical(self) -> bool:
        """Whether its architecture is the likelier one, of several that have these tensors."""
        return self.holds(self.variant.architecture.declared.typical)

    def rank(self, evidence: Evidence) -> tuple[Any, ...]:
        """Return a sort key on which the better match is higher."""
        variant = self.variant
        model, stored_by = variant.worded("{class}"), evidence.convention or conventions.reference()
        return (
            -len(self.misfits),
            self.explained,
            self.config.get("model_type") in variant.architecture.model_types,
            variant.head == evidence.given.get("head"),
            all(
                str(self.stated.get(switch, value)).lower() == value
                for switch, value in variant.choices.items()
                if value not in ("true", "false")  # the tensors show those
            ),
            self.prefix == variant.prefix,
            any(_is_class(str(name), model) for name in self.config.get("architectures") or ()),
            self.is_typical,
            variant.convention.name == stored_by,
            conventions.alike(variant.convention.name, stored_by),
        )


def _is_class(named: str, model: str) -> bool:
    """Return whether a config's class is this model's, perhaps with a framework's prefix."""
    if named == model or not named.endswith(model):
        return named == model
    return named.removesuffix(model) in conventions.stated("class_prefix").values()


def _lookup(config: Any, key: str) -> Any:
    if (config := lookup(config, key)) is ABSENT:
        return None
    config = parse_value(config) if isinstance(config, str) else config
    if isinstance(config, float) and config.is_integer() and config < 4096:  # a size, as in 12.0
        config = int(config)
    return None if config == -1 else config  # Meta's way to leave a size out


def absent_modules_of(variant: Variant, present: Collection[str]) -> list[Module]:
    """Return the required modules that are absent. A tied one with no bias may be."""
    architecture = variant.architecture
    tied = {role.rpartition(".")[0] for role in architecture.ties}
    return [
        module
        for name, module in architecture.modules.items()
        if variant.requires(module)
        and name not in present
        and (name not in tied or (module.needs("bias") and "bias" in module.kind.roles))
    ]
