"""Chooses the mapping: the registry, a shared convention, conventions, or else a question."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from ..core import tree
from ..core.checkpoint import Checkpoint
from ..core.errors import MappingError, UsageError, listed
from ..core.names import split_leaf, unwrapped
from ..core.options import Options
from ..core.report import Report
from ..core.selection import models_in
from ..core.tensor import Tensor
from . import conventions, folding
from .by_convention import ByConvention, likely_conventions
from .by_registry import ByRegistry
from .flags import Flags
from .layouts import Layout
from .plan import LayerPair, Plan, Probe, Value
from .recognition import Evidence, Match, recognise
from .registry import Registry
from .rule_file import RuleFile
from .settings import MissingSetting, Settings

if TYPE_CHECKING:  # inference is imported only when it is asked for
    from .by_template import Referee
    from .inference.model import Model
    from .inference.pair_file import PairFile
    from .template import Template


class Target(NamedTuple):
    convention: str | None  # None: whatever the source's is
    layout: str | None = None  # preferred, where the architecture has it
    shares_tensors: bool = True  # False where the format's users leave tied tensors out
    template: Template | None = None
    referee: Referee | None = None


def make_plan(
    checkpoint: Checkpoint,
    tensors: Mapping[str, Tensor],
    target: Target,
    options: Options,
    masks: Mapping[str, Tensor] | None = None,
) -> Plan:
    planner = _Planner(checkpoint, target, options)
    values, rest = planner.prepare(tensors, masks)
    is_whole = options.select == "." and options.mapping != "none" and not planner.shares_convention
    plan = planner.plan_whole(rest) if is_whole else planner.plan(rest)
    if not plan.source_values:
        weights = {n: v for n, v in values.items() if v.sources[0] not in checkpoint.training_state}
        plan.source_values = _renamed(weights, unwrapped(list(weights)))
    if checkpoint.convention == "keras3":  # Keras loads by the stored paths, not by our labels
        plan.source_values = {value.sources[0]: value for value in plan.source_values.values()}
    plan.source_convention = plan.source_convention or planner.source
    planner.flags.after(plan)
    if any(
        op in ("fold mask", "fold weight norm")
        for value in plan.outputs.values()
        for op in value.operations
    ):
        plan.notes.append(
            "Masks and weight norm are folded into dense weights; --no-fold keeps them apart."
        )
    return plan


def infer_mapping(
    checkpoint: Checkpoint, tensors: Mapping[str, Tensor], target: Target, options: Options
) -> Report:
    from .by_template import describe_port

    assert target.template is not None
    planner = _Planner(checkpoint, target, options)
    values = planner.prepare(tensors, None)[1]
    report = describe_port(planner.model(values), target.template, planner.flags, target.referee)
    if known := planner.known_layouts(values, target.template):
        report["warnings"].append(
            f"The registry maps {known[0].variant} to {known[1].variant}, and knows what names "
            "cannot show. `convert --like` uses it."
        )
    return report


def _renamed(values: dict[str, Value], names: list[str]) -> dict[str, Value]:
    return dict(zip(names, values.values())) if len(set(names)) == len(names) else values


def identify(
    checkpoint: Checkpoint, tensors: Mapping[str, Tensor], options: Options | None = None
) -> list[Match]:
    """What the registry makes of a checkpoint."""
    planner = _Planner(checkpoint, Target(None), options or Options())
    values = {n: Value(t, (n,)) for n, t in tensors.items() if n not in checkpoint.training_state}
    return planner.recognise(values, under_any_prefix=True)[0]


class _Planner:
    def __init__(self, checkpoint: Checkpoint, target: Target, options: Options) -> None:
        self.checkpoint, self.target, self.options = checkpoint, target, options
        self.flags = Flags(options)
        self.source = checkpoint.convention
        if options.source_convention:
            self.source = conventions.convention(options.source_convention.lower()).name
        config = {} if options.mapping == "none" else checkpoint.config
        if target.template and not config:
            config = target.template.checkpoint.config
        self.evidence = Evidence(self.source, config, self.flags.settings)
        self.registry = Registry()
        self.rules: RuleFile | None = None
        self.pairs: PairFile | None = None
        self.architecture: str | None = None
        self.own_layout: str | None = None
        if options.mapping not in ("auto", "none"):
            found = self.registry.resolve(options.mapping)
            if isinstance(found, RuleFile):
                self.rules = found
            elif isinstance(found, tuple):
                self.architecture, self.own_layout = found
            else:
                self.pairs = found
        elif options.mapping == "auto" and options.layout and "/" in options.layout:
            self.architecture = options.layout.partition("/")[0]

    @property
    def shares_convention(self) -> bool:
        wanted = self.target.convention
        return wanted is None or conventions.alike(self.source or "torch", wanted)

    def prepare(
        self, tensors: Mapping[str, Tensor], masks: Mapping[str, Tensor] | None
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """The source's values, and those that the flags leave for the mapping."""
        checkpoint, options, template = self.checkpoint, self.options, self.target.template
        values = {name: Value(tensor, (name,)) for name, tensor in tensors.items()}
        is_verbatim = (options.mapping == "none" and not template) or options.select == "."
        if not is_verbatim and not options.no_fold:
            # transformers' own models keep weight norm's two parts.
            keeps_parts = self.shares_convention and "model_type" in self.evidence.config
            if template:
                keeps_parts = folding.fold(template.values).keys() != template.values.keys()
            values = folding.fold(values, weight_norm=not keeps_parts)
        if masks is not None:
            values = folding.apply_masks(values, masks, options.mask or "")
        is_by_pairs = self.pairs or (template and not self.rules)
        is_respelled = (
            checkpoint.convention != "keras3" if is_by_pairs else not self.shares_convention
        )
        if not is_verbatim and checkpoint.readable_names and is_respelled:
            values = _renamed(values, [checkpoint.readable_names.get(n, n) for n in values])
        return values, self.flags.before(values, {} if is_verbatim else checkpoint.training_state)

    def plan(self, values: dict[str, Value]) -> Plan:
        template = self.target.template
        if self.options.layout and (self.options.mapping == "none" or self.rules or self.pairs):
            raise UsageError("--layout needs the registry.", "Leave out --layout or --mapping.")
        if self.pairs:
            from .by_template import plan_pairs

            plan = plan_pairs(self.pairs, self.model(values))
        elif template and not self.rules:
            return self._like(template, values)
        else:
            plan = self._choose(values)
        if template:
            template.conform(plan)
        return plan

    def model(self, values: dict[str, Value]) -> Model:
        from .inference.model import Model

        source = self.source or (self.pairs and self.pairs.source.name)
        if not source:
            source = self._likely_convention(values, "paddle")[0] or "torch"
        return Model(self.checkpoint, values, conventions.convention(source))

    def known_layouts(
        self, values: dict[str, Value], template: Template
    ) -> tuple[Match, Match] | None:
        """Two layouts of one architecture, if that is what the source and the template are."""
        if self.options.mapping == "none" or not (ours := self.recognise(values, True)[0]):
            return None
        options = Options(mapping=self.options.mapping, set=self.options.set)
        found = [
            (own, other)
            for other in identify(template.checkpoint, template.tensors, options)
            for own in ours
            if own.variant.architecture.name == other.variant.architecture.name
        ]
        found.sort(key=lambda pair: pair[0].variant.head != pair[1].variant.head)
        return found[0] if found and str(found[0][0].variant) != str(found[0][1].variant) else None

    def _like(self, template: Template, values: dict[str, Value]) -> Plan:
        from .by_template import plan_by_inference

        if known := self.known_layouts(values, template):
            own, other = known
            if own.variant.head != other.variant.head:
                self.flags.settings.setdefault("head", "base")
            try:
                plan = ByRegistry(own, other.variant.layout, self.flags, False).plan(True)
                template.conform(plan, other)
                return plan
            except MappingError as error:
                # A model with layers of its own may have named them differently in each framework.
                if isinstance(error, MissingSetting) or not (own.uncovered or other.uncovered):
                    raise
        plan = plan_by_inference(self.model(values), template, self.flags, self.target.referee)
        if known:
            plan.warnings.append(
                f"The models extend {known[0].variant} and {known[1].variant}, but were paired by "
                "inference, which sees less than the registry. Verify them at the forward level."
            )
        return plan

    def _choose(self, values: dict[str, Value]) -> Plan:
        if self.options.mapping == "none":
            return self._unchanged(
                values, Plan("none", "none: the container changes, nothing else", self.source)
            )
        if self.rules:
            return self._by_rules(self.rules, values)
        matches: list[Match] = []
        outer = ""
        insists = bool(self.architecture or self.options.layout or self.target.layout)
        if (
            insists
            or not self.shares_convention
            or (self.target.convention and self.options.select != ".")
        ):
            matches, outer = self.recognise(values, insists or not self.shares_convention)
        if matches and matches[0].misfits and self.shares_convention and not self.architecture:
            matches = []
        if matches and (plan := self._by_registry(matches)):
            plan.notes += [f"The prefix '{outer}' is left off."] if outer else []
            return plan
        if self.options.layout or self.architecture:
            raise MappingError(
                f"{self.checkpoint.label}: its tensors are not those of "
                f"{self.architecture or 'any known architecture'}"
                + (f", or it has no layout for {self.target.convention}." if matches else "."),
                "`weightferry mappings list` shows the architectures and their layouts. "
                "`--mapping ARCH` overrides the model_type of a config.json.",
            )
        if matches:
            return self._by_convention(
                dict(matches[0].values),
                matches[0].known_kinds(),
                matches[0].variant.convention.name,
            )
        return self._by_convention(values, {}, self.source)

    def plan_whole(self, values: dict[str, Value]) -> Plan:
        """Each model in a whole checkpoint is mapped where it lies. The rest stays as it is."""
        whole, rest = (
            Plan("none", "none: no model was found in it", self.target.convention),
            dict(values),
        )
        for model in models_in(self.checkpoint.tree):
            prefix = "".join(f"{level}." for level in model.path)
            names = {prefix + name for name in tree.tensors(model.node, self.checkpoint.label)}
            names -= self.checkpoint.training_state.keys()
            own = {
                n.removeprefix(prefix): rest.pop(n)
                for n in list(rest)
                if rest[n].sources[0] in names
            }
            plan = self.plan(own)
            whole.models[model.path] = {name: prefix + name for name in plan.outputs}
            plan.outputs = {prefix + name: value for name, value in plan.outputs.items()}
            whole.method, whole.description = plan.method, plan.description
            whole.include(plan)
        for name, value in rest.items():
            whole.add(name, value)
        if rest:
            whole.warnings.append(
                f"Tensors outside the model, such as an optimizer's ({next(iter(rest))}), are "
                "carried "
                f"as they are. {self.target.convention} may want them under other names, or "
                "transposed."
            )
        return whole

    def recognise(
        self, values: dict[str, Value], under_any_prefix: bool
    ) -> tuple[list[Match], str]:
        """The best matches, and the shared prefix that had to go to find them."""
        spellings = [
            values,
            _renamed(values, [self.checkpoint.readable_names.get(n, n) for n in values]),
        ]
        if self.checkpoint.readable_names:
            spellings.append(_renamed(values, [value.sources[0] for value in values.values()]))
        names = [name for spelling in spellings for name in spelling]
        layouts = (
            self.registry.layouts(self.architecture)
            if self.architecture
            else list(self.registry.candidates(names))
        )
        if not layouts or not values:
            return [], ""
        for spelling in {tuple(spelling): spelling for spelling in spellings}.values():
            bare, outer = _renamed(spelling, unwrapped(list(spelling))), ""
            for _ in range(4 if under_any_prefix else 1):
                if found := recognise(bare, layouts, self.evidence):
                    return found, outer
                level = next(iter(bare)).partition(".")[0] + "."
                if not all(name.startswith(level) for name in bare):
                    break
                bare, outer = (
                    _renamed(bare, unwrapped([n[len(level) :] for n in bare])),
                    outer + level,
                )
        bare = _renamed(values, unwrapped(list(values)))
        return (
            recognise(bare, layouts, self.evidence, insist=True)[:1] if self.architecture else []
        ), ""

    def _target_layout(self, match: Match) -> Layout | None:
        source, registry, wanted = match.variant.layout, self.registry, self.target.convention
        architecture = source.architecture.name
        own = self.own_layout if self.own_layout != source.name else None
        if name := (self.options.layout or "").rpartition("/")[2] or own:
            return registry.layout(architecture, name)
        if self.target.layout in registry.layout_names(architecture):
            return registry.layout(architecture, self.target.layout or "")
        if wanted is None or source.convention.name == wanted:
            return source
        default = registry.default_layout(architecture, wanted)
        return default or (source if conventions.alike(source.convention.name, wanted) else None)

    def _by_registry(self, matches: list[Match]) -> Plan | None:
        if self.options.layout:
            name = self.options.layout.rpartition("/")[2]
            matches = [
                m
                for m in matches
                if name in self.registry.layout_names(m.variant.architecture.name)
            ] or matches
        plans: dict[str, Plan] = {}
        for match in matches:
            name = match.variant.architecture.name
            if name not in plans and (layout := self._target_layout(match)):
                planner = ByRegistry(match, layout, self.flags, strict=bool(self.architecture))
                plans[name] = planner.plan(restore_ties=self.target.shares_tensors)
        if not plans:
            return None
        first, *others = plans.values()
        if others and (
            self.target.layout
            or any(plan.outputs.keys() != first.outputs.keys() for plan in others)
        ):
            raise MappingError(
                f"{self.checkpoint.label}: its tensors fit several architectures:\n{listed(plans)}",
                f"Put its config.json beside it, or pass --mapping {next(iter(plans))}.",
            )
        if others:
            first.notes.append(
                f"It could as well be {' or '.join(list(plans)[1:])}, with the same result."
            )
        heads = dict.fromkeys(
            m.variant.head
            for m in matches
            if m.variant.architecture is matches[0].variant.architecture
        )
        if len(heads) > 1:
            first.notes.append(
                f"The names fit the heads {', '.join(heads)}. The first was taken; --set head=NAME "
                "picks another."
            )
        return first

    def _by_rules(self, rules: RuleFile, values: dict[str, Value]) -> Plan:
        settled, rest = rules.apply(values, Settings(self.flags.settings))
        plan = self._by_convention(rest, {}, self.source)
        plan.include(settled)
        plan.method, plan.description = (
            "file",
            rules.label + (f", then {plan.description}" if rest else ""),
        )
        plan.convention = self.target.convention or self.source
        plan.layers = _layers_by_name(plan)
        return plan

    def _by_convention(
        self, values: dict[str, Value], kinds: dict[str, str], source: str | None
    ) -> Plan:
        wanted = self.target.convention
        notes: list[str] = []
        if source is None and wanted:
            source, notes = self._likely_convention(values, wanted)
        if source is None or wanted is None or conventions.alike(source, wanted):
            plan = Plan("same", "same convention: names and values pass through", source)
            plan.notes += notes
            return self._unchanged(values, plan)
        bare = _renamed(values, unwrapped(list(values)))
        plan = ByConvention(
            bare, conventions.convention(source), conventions.convention(wanted), self.flags, kinds
        ).plan()
        plan.notes += notes
        return plan

    def _likely_convention(
        self, values: dict[str, Value], wanted: str
    ) -> tuple[str | None, list[str]]:
        """For a container that does not say whose tensors it holds."""
        is_hub_format = self.checkpoint.format == "safetensors"
        likely = likely_conventions(values)
        unsure = "The source does not say which framework stored it"
        if not likely:
            return (
                ("torch", [])
                if is_hub_format
                else (None, [f"{unsure}; --source-convention tells."])
            )
        if conventions.alike("torch", wanted):
            looks = (
                f"{unsure}, and it looks like {likely[0]}: --source-convention {likely[0]} "
                "converts it."
            )
            return ("torch", []) if "torch" in likely else (None, [looks])
        if len(likely) == 1 or (is_hub_format and "torch" in likely) or "paddle" not in likely:
            return likely[0], [f"{unsure}; its names and shapes are {likely[0]}'s."]
        raise MappingError(
            f"{self.checkpoint.label}: it does not say which framework stored it, and its shapes "
            f"fit {' and '.join(likely)}.",
            f"Pass --source-convention {likely[0]} (or another), or --mapping none.",
        )

    def _unchanged(self, values: dict[str, Value], plan: Plan) -> Plan:
        plan.outputs = dict(values)
        plan.layers = _layers_by_name(plan)
        return plan


def _layers_by_name(plan: Plan) -> list[LayerPair]:
    pairs: dict[str, LayerPair] = {}
    for name, value in plan.outputs.items():
        if value.sources and (module := split_leaf(name)[0]) not in pairs:
            source = Probe(split_leaf(value.sources[0])[0])
            pairs[module] = LayerPair("", source, Probe(module), (name,))
        elif value.sources:
            pairs[module] = pairs[module]._replace(tensors=(*pairs[module].tensors, name))
    return list(pairs.values())
