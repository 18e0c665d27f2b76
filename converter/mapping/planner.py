"""Chooses the mapping: the registry, a shared convention, conventions, or else a question."""

from __future__ import annotations

from collections.abc import Mapping

from ..core import tree
from ..core.checkpoint import Checkpoint
from ..core.errors import MappingError, UsageError, listed
from ..core.names import split_leaf, unwrapped
from ..core.options import Options
from ..core.selection import models_in
from ..core.tensor import Tensor
from . import completeness, conventions, folding
from .by_convention import ByConvention
from .by_registry import ByRegistry
from .layouts import Layout
from .plan import LayerPair, Plan, Probe, Value
from .recognition import Match
from .rule_file import RuleFile
from .settings import Settings
from .subject import Subject, Target, renamed


def make_plan(
    checkpoint: Checkpoint,
    tensors: Mapping[str, Tensor],
    target: Target,
    options: Options,
    masks: Mapping[str, Tensor] | None = None,
) -> Plan:
    planner = _Planner(checkpoint, target, options)
    values, rest = planner.prepare(tensors, masks)
    planner.refuse_quantised(rest)
    is_whole = options.select == "." and options.mapping != "none" and not planner.shares_convention
    plan = planner.plan_whole(rest) if is_whole else planner.plan(rest)
    if not plan.source_values:
        weights = {n: v for n, v in values.items() if v.sources[0] not in checkpoint.training_state}
        plan.source_values = renamed(weights, unwrapped(list(weights)))
    if checkpoint.convention == "keras3":  # Keras loads by the stored paths, not by our labels
        plan.source_values = {value.sources[0]: value for value in plan.source_values.values()}
    plan.source_convention = plan.source_convention or planner.source
    planner.flags.after(plan)
    planner.account_for_flags(plan)
    if planner.quantised:
        planner.quantised.check(plan, checkpoint.label)
        plan.quantised = planner.quantised.scheme
        plan.notes.append(f"It is quantised ({plan.quantised}), and stays so.")
    if any(op in folding.OPERATIONS for v in plan.outputs.values() for op in v.operations):
        plan.notes.append(
            "Masks, weight norm and spectral norm are folded into dense weights; --no-fold keeps "
            "their parts."
        )
    if plan.method == "conventions":
        plan.notes += planner.near_misses[:1]
    return plan


class _Planner(Subject):
    def account_for_flags(self, plan: Plan) -> None:
        """A flag that nothing asked for is reported. One that should have moved values stops it."""
        sides = [
            conventions.convention(n or "torch") for n in (plan.source_convention, plan.convention)
        ]
        moves_channels = sides[0].channels_last != sides[1].channels_last
        for flag, value in self.flags.unheeded():
            problem = f"--{flag} {value} has no effect on this mapping ({plan.description})."
            if flag == "axes" or ("flatten" in flag and moves_channels and value[-2:] != "=1"):
                raise UsageError(problem, "Leave it out, or say the same in a mapping file.")
            plan.warnings.append(problem)
        if plan.target is None and not plan.models:
            idle = self.flags.settings.keys() - plan.settings.asked
            plan.warnings += [
                f"--set {name} has no effect: nothing asks for it." for name in sorted(idle)
            ]
            if self.architecture:
                plan.warnings.append(
                    f"--mapping {self.options.mapping} has no effect: the template is not that, "
                    "or has the source's layout."
                )

    def refuse_quantised(self, values: dict[str, Value]) -> None:
        """Before any mapping, whose questions would invite the user to harm it."""
        template, found, label = self.target.template, self.quantised, self.checkpoint.label
        if found is None or not found.among(values):
            return
        if template:
            if not {n for names in found.layers.values() for n in names} <= template.tensors.keys():
                raise found.refusal(label, "the template's are not stored alike")
        elif self.options.mapping == "none":
            return
        if not self.shares_convention or self.architecture or self.options.layout:
            raise found.refusal(label, "the target stores its layers otherwise")

    def plan(self, values: dict[str, Value]) -> Plan:
        template = self.target.template
        if self.options.layout and (self.options.mapping == "none" or self.rules or self.pairs):
            raise UsageError("--layout needs the registry.", "Leave out --layout or --mapping.")
        if not (template or self.pairs):
            return self._choose(values)
        from . import by_template  # inference is imported only when it is asked for

        if template and not (self.pairs or self.rules):
            return by_template.plan_like(self, template, values)
        plan = (
            by_template.plan_pairs(self, self.pairs, values) if self.pairs else self._choose(values)
        )
        if template:
            by_template.refuse_answers(self.options, plan)
            template.conform(plan)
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
        if not (self.quantised and self.quantised.among(values)) and (
            insists
            or not self.shares_convention
            or (self.target.convention and self.options.select != ".")
        ):
            matches, outer = self.recognise(values, insists or not self.shares_convention)
        if matches:
            completeness.require_all_blocks(matches, self.flags)
        elif self.checkpoint.owns_folder and not self.flags.removed and not self.options.select:
            completeness.require_configured_counts(values, self.evidence.config)
        if matches and matches[0].misfits and self.shares_convention and not self.architecture:
            matches = []
        if matches and (plan := self._by_registry(matches)):
            plan.notes += [f"The prefix '{outer}' is left off."] if outer else []
            return plan
        if self.options.layout or self.architecture:
            raise MappingError(
                f"{self.checkpoint.label}: its tensors are not those of "
                f"{self.architecture or 'any known architecture'}"
                + (f", or it has no layout for {self.target.convention}." if matches else ".")
                + "".join(f" {miss}" for miss in self.near_misses[:1]),
                "`weightferry mappings list` shows the architectures and their layouts. "
                "`--mapping ARCH` overrides the model_type of a config.json.",
            )
        if matches:
            return self._by_convention(
                dict(matches[0].values),
                matches[0].known_kinds(),
                matches[0].variant.convention.name,
            )
        try:
            return self._by_convention(values, {}, self.source)
        except MappingError as error:
            error.remedy = " ".join([error.remedy, *self.near_misses[:1]])
            raise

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
        settled, rest = rules.apply(values, settings := Settings(self.flags.settings))
        plan = self._by_convention(rest, {}, self.source)
        plan.settings.asked |= settings.asked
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
            source, notes = self.likely_convention(values, wanted)
        if source is None or wanted is None or conventions.alike(source, wanted):
            plan = Plan("same", "same convention: names and values pass through", source)
            plan.notes += notes
            return self._unchanged(values, plan)
        bare = renamed(values, unwrapped(list(values)))
        plan = ByConvention(
            bare, conventions.convention(source), conventions.convention(wanted), self.flags, kinds
        ).plan()
        plan.notes += notes
        return plan

    def _unchanged(self, values: dict[str, Value], plan: Plan) -> Plan:
        plan.outputs = dict(values)
        plan.notes += _wrapper_notes(list(values))
        plan.layers = _layers_by_name(plan)
        return plan


def _wrapper_notes(names: list[str]) -> list[str]:
    """Names pass through as they are, but a plain model would not load these."""
    changed = [(name, bare) for name, bare in zip(names, unwrapped(names)) if name != bare]
    if not changed:
        return []
    added = (
        level for name, bare in changed for level in name.split(".") if level not in bare.split(".")
    )
    wrappers = {name.removesuffix(bare) for name, bare in changed}
    if len(wrappers) == 1 and len(changed) == len(names):
        flags = f"--strip-prefix {wrappers.pop()}"
    else:
        flags = " ".join(f"--rename {level}.=" for level in dict.fromkeys(added))
    return [
        f"The names keep a wrapper's levels, as in '{changed[0][0]}'. A plain model needs {flags}"
    ]


def _layers_by_name(plan: Plan) -> list[LayerPair]:
    pairs: dict[str, LayerPair] = {}
    for name, value in plan.outputs.items():
        if value.sources and (module := split_leaf(name)[0]) not in pairs:
            source = Probe(split_leaf(value.sources[0])[0])
            pairs[module] = LayerPair("", source, Probe(module), (name,))
        elif value.sources:
            pairs[module] = pairs[module]._replace(tensors=(*pairs[module].tensors, name))
    return list(pairs.values())
