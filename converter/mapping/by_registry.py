"""Plans from one layout of an architecture to another."""

from __future__ import annotations

import operator

from ..core.computed import Combined, Filled
from ..core.dtypes import DTYPES
from ..core.errors import MappingError, UsageError, listed
from . import behaviour, coverage, patterns
from .flags import Flags
from .layouts import Binding, Layout, Module, Variant
from .patterns import Index
from .plan import Equality, LayerPair, Plan, Probe, Value, merged
from .recognition import Match
from .ties import settle_ties


class ByRegistry:
    def __init__(self, match: Match, layout: Layout, flags: Flags, strict: bool) -> None:
        self._match, self._flags, self._strict = match, flags, strict
        self._source, self._settings = match.variant, match.settings
        self._architecture = layout.architecture
        coverage.check_settings(match, layout, flags)
        self._head = str(flags.settings.get("head", match.variant.head))
        settle_ties(match)
        self._options = self._settings.options = behaviour.of_source(
            match.variant, match.config, self._settings
        )
        if self._settings.evaluate(layout.document.get("unties_when", False), **self._options):
            self._settings.measured["tied"] = False
        switches = {switch: self._settings.get(switch) for switch in layout.switches}
        self._target = layout.variant(self._target_head(layout), switches)
        # Between layouts that store alike, names and anything extra stay as they are.
        self._same = self._head == match.variant.head and self._source.stores_like(self._target)
        is_wrapper = match.prefix in self._source.document.get("wrappers", ())
        self._prefix = match.prefix if self._same and not is_wrapper else self._target.prefix
        head = "" if list(self._architecture.heads) == ["base"] else f" ({self._head})"
        description = f"registry, {self._source} to {self._target}{head}"
        self._plan = Plan("registry", description, layout.convention.name)
        self._used: set[str] = set()

    def _target_head(self, layout: Layout) -> str:
        if self._head not in self._architecture.heads:
            raise UsageError(
                f"--set head={self._head}: no such head.",
                f"Use one of {', '.join(self._architecture.heads)}.",
            )
        if self._head in layout.heads:
            return self._head
        names = [f.name for f in self._match.found if f.binding.modules[0].in_head]
        raise MappingError(
            f"{layout} has no {self._head} head, so these tensors have no place:\n{listed(names)}",
            "Pass --set head=base to convert the model without it, or --keep them as they are.",
        )

    def plan(self, restore_ties: bool) -> Plan:
        match, plan = self._match, self._plan
        plan.source, plan.target = self._source, self._target
        plan.settings, plan.config, plan.options = self._settings, match.config, self._options
        plan.source_values = {
            self._source.scoped(self._source.layout.respelled(name)): value
            for name, value in match.values.items()
            if name not in match.ignored
            or name.removeprefix(match.prefix) in self._source.document.section("buffers")
        }
        plan.prefix, plan.source_prefix = self._prefix, match.prefix
        copies = {value.sources for _, value in match.copies}
        plan.second_names = {
            name for name, value in plan.source_values.items() if value.sources in copies
        }
        plan.warnings += match.warnings
        plan.warnings += coverage.check_whole(match, self._flags, self._same and not self._strict)
        extras = coverage.plan_extras(
            match, self._target.convention, self._flags, self._same, self._strict
        )
        self._absorb()
        self._write(restore_ties or not self._same)
        self._account_for_the_rest()
        plan.include(extras)
        for name, entry in self._target.document.section("buffers").items():
            shape = tuple(self._settings.size(size) for size in entry["shape"])
            plan.add(
                self._prefix + name,
                Value(Filled(DTYPES[entry["dtype"]], shape, entry["fill"]), (), ("default",)),
            )
        if self._same:
            position = {value.sources: at for at, value in enumerate(match.values.values())}
            order = sorted(
                plan.outputs,
                key=lambda name: position.get(plan.outputs[name].sources, len(position)),
            )
            plan.outputs = {name: plan.outputs[name] for name in order}
        else:
            for variant in (self._source, self._target):
                plan.notes += [
                    f"{variant}: {note}" for note in variant.document.get("agreement", ())
                ]
        reasons = behaviour.obstacles(match, self._target, self._options, self._flags)
        plan.no_parity = " ".join(reasons)
        plan.warnings += reasons
        return plan

    def _absorb(self) -> None:
        """Subtract a bias that the target lacks from the mean of the batch norm after it."""
        roles, stored = (
            self._match.roles,
            {role for b in self._target.bindings for role in b.rule.roles},
        )
        for _, binding, index in self._match.found:
            own = binding.rule.roles[0]
            if own not in stored and (
                into := self._architecture.document.section("absorbs").get(own)
            ):
                bias, name = roles[patterns.render(own, index)], patterns.render(into, index)
                if mean := roles.get(name):
                    roles[name] = merged(
                        [mean, bias],
                        Combined(operator.sub, mean.tensor, bias.tensor),
                        ["fold bias"],
                    )

    def _instances(self) -> list[tuple[Binding, Index]]:
        """Every tensor that the target may need, in the order of its model."""
        bindings = self._target.bindings
        first: dict[str, int] = {}
        keyed = []
        for position, binding in enumerate(bindings):
            module = binding.modules[0].name
            starts = [
                (first.setdefault(module[: m.end()], position), m[2])
                for m in patterns.SLOT.finditer(module)
            ]
            own = first.setdefault(module + ".", position)
            for index in self._match.present.get(module) or ([] if starts else [()]):
                key = [*((start, dict(index)[slot]) for start, slot in starts), (own, position)]
                keyed.append((key, binding, index))
        return [(binding, index) for _, binding, index in sorted(keyed, key=lambda item: item[0])]

    def _write(self, restore_ties: bool) -> None:
        match, target, plan = self._match, self._target, self._plan
        as_stored = {(f.binding.rule, f.numbers): f.name for f in match.found}
        probes = {
            (module.name, f.numbers): self._probe(
                self._source, f.binding, f.numbers, match.prefix, part
            )
            for f in reversed(match.found)
            for part, module in enumerate(f.binding.modules)
            if f.binding.stored_module
        }
        pairs: dict[tuple[str, Index], LayerPair] = {}
        lacking = []
        unpaired = [name for v in (self._source, target) for name in v.document.get("unpaired", ())]
        for binding, index in self._instances():
            module = binding.modules[0]
            if (
                module.name in target.unused
                and not self._same
                and module.name not in target.document.get("always", ())
            ):
                continue
            name = self._name(binding, binding.rule.name, index)
            if (own := as_stored.get((binding.rule, index))) and self._same:
                value: Value | None = match.values[own]
            else:
                value = self._value(binding, index, restore_ties)
            if value is None:
                is_due = target.requires(module) or module.name in target.document.get("always", ())
                lacking += (
                    [name] if is_due and module.needs(binding.role) and not self._same else []
                )
                continue
            plan.add(name, value)
            if (
                not binding.stored_module
                and sum(b.rule.roles == binding.rule.roles for b in target.bindings) > 1
            ):
                plan.second_names.add(name)
            self._used.update(value.sources)
            for part, paired in enumerate(binding.modules):
                if (
                    binding.stored_module
                    and paired.name not in unpaired
                    and (source := probes.get((paired.name, index)))
                ):
                    probe = self._probe(target, binding, index, self._prefix, part)
                    pair = pairs.get(
                        (paired.name, index), LayerPair(paired.kind.name, source, probe, ())
                    )
                    pairs[paired.name, index] = pair._replace(tensors=(*pair.tensors, name))
        plan.layers = list(pairs.values())
        if lacking:
            plan.warnings.append(
                f"The model of {target} also has these, which the source lacks:\n{listed(lacking)}"
            )

    def _name(self, binding: Binding, pattern: str, index: Index) -> str:
        name = patterns.render(self._target.prefixed(binding, pattern, self._prefix), index)
        return self._target.scoped(name)

    def _probe(
        self, variant: Variant, binding: Binding, index: Index, prefix: str, part: int
    ) -> Probe:
        module = patterns.render(variant.prefixed(binding, binding.stored_module, prefix), index)
        return Probe(
            variant.scoped(module),
            part,
            len(binding.modules),
            binding.rule.recipe,
        )

    def _role(self, role: str, restore_ties: bool) -> Value | None:
        match = self._match
        if role in match.waiting:
            raise match.waiting[role]
        if role in match.roles:
            return match.roles[role]
        original = match.roles.get(self._architecture.ties.get(role, ""))
        if original is None or not restore_ties or self._settings.configured.get("tied") is False:
            return None
        return original.then(original.tensor, "tie")

    def _value(self, binding: Binding, index: Index, restore_ties: bool) -> Value | None:
        rule, module = binding.rule, binding.modules[0]
        if (
            self._same
            and not restore_ties
            and patterns.render(rule.roles[0], index) in self._match.roles
        ):
            return None  # a second name for a tensor, which this file did not list
        found = [self._role(patterns.render(role, index), restore_ties) for role in rule.roles]
        parts = [part for part in found if part]
        if not parts and (default := self._default(module, binding.role, index)):
            parts = [default]
        if len(parts) < len(found):
            return None
        try:
            tensor = rule.recipe.store([part.tensor for part in parts], self._settings)
        except ValueError as error:
            raise MappingError(
                f"Cannot write '{self._name(binding, rule.name, index)}': {error}.",
                f"{binding.place} asks for it. Check the sizes given with --set or in config.json.",
            ) from None
        return merged(parts, tensor, rule.recipe.labels(len(parts), storing=True))

    def _default(self, module: Module, own: str, index: Index) -> Value | None:
        role = module.kind.role(own)
        if role.default is not None and module.name in self._match.present:
            return Value(Filled(DTYPES[role.dtype], (), role.default), (), ("default",))
        weight = self._match.roles.get(patterns.render(f"{module.name}.weight", index))
        if weight and f"{module.name}.{own}" in self._architecture.document.section("absorbs"):
            return Value(Filled(weight.tensor.dtype, weight.tensor.shape[:1]), (), ("zeros",))
        if self._same or module.name not in self._target.unused or not module.shape:
            return None
        # The target's model builds this module, though the head never reads it.
        sizes: dict[str, int] = {}
        module.kind.fits(
            next(iter(module.kind.roles)), tuple(map(self._settings.size, module.shape)), sizes
        )
        dtype = next(iter(self._match.roles.values())).tensor.dtype
        return Value(Filled(dtype, tuple(sizes[symbol] for symbol in role.shape)), (), ("default",))

    def _account_for_the_rest(self) -> None:
        match, plan, target = self._match, self._plan, self._target
        for name, reason in match.ignored.items():
            plan.drop(match.values[name], reason)
            plan.made_by_model.update(match.values[name].sources)
        homeless = []
        copies = {value.sources: (role, value) for role, value in match.copies}
        for name, binding, index in match.found:
            value, module = match.values[name], binding.modules[0]
            role = patterns.render(binding.rule.roles[0], index)
            if self._used.issuperset(value.sources):
                continue
            if not target.holds(module) or module.name in target.unused:
                plan.drop(value, f"the {self._head} model does not use it")
            elif reason := module.kind.role(binding.role).reason:
                plan.drop(value, reason)
            elif value.sources in copies:
                self._drop_copy(match.roles[role], copies[value.sources][1], is_read=False)
            elif original := match.roles.get(self._architecture.ties.get(role, "")):
                self._drop_copy(original, match.roles[role], is_read=True)
            else:
                homeless.append(name)
        if homeless:
            raise MappingError(
                f"{target} has no place for these tensors:\n{listed(homeless)}",
                "Pick another --layout, or pass --keep to carry them over as they are. Without "
                "them (--drop), the model computes otherwise.",
            )

    def _drop_copy(self, original: Value, copy: Value, is_read: bool) -> None:
        self._plan.equalities.append(Equality(original, copy, is_read))
        self._plan.drop(
            copy, f"{'tied to' if is_read else 'a second name for'} {original.sources[0]}"
        )


def as_planned(match: Match, plan: Plan) -> dict[str, Value]:
    """A target's tensors with their prefix, scope and old spellings turned into the plan's."""
    assert plan.target is not None
    scoped = plan.target.scoped
    names = {name: match.variant.layout.respelled(name) for name in match.values}
    for name, binding, _ in match.found:
        if not binding.modules[0].in_head and names[name].startswith(match.prefix):
            moved = plan.prefix + names[name][len(match.prefix) :]
            names[name] = moved if scoped(moved) in plan.outputs else names[name]
    return {
        scoped(spelled): match.values[name]
        for name, spelled in names.items()
        if name not in match.ignored or name in plan.outputs
    }
