"""Plans from one layout of an architecture to another."""

from __future__ import annotations

import operator
import shlex

from ..core import boxes
from ..core.computed import Combined, Filled
from ..core.dtypes import DTYPES
from ..core.errors import MappingError, UsageError, listed, nearest
from ..core.tensor import Tensor
from . import conventions, patterns
from .by_convention import ByConvention
from .flags import Flags
from .layouts import Binding, Layout, Module, Variant
from .patterns import Index
from .plan import Equality, LayerPair, Plan, Probe, Value, merged
from .recognition import Match


def _looks_equal(first: Tensor, second: Tensor) -> bool:
    """From a few values alone. Nothing is dropped on this evidence: an Equality checks all."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    return first.identity == second.identity or _last_values(first) == _last_values(second)


def _last_values(tensor: Tensor) -> bytes:
    count = min(64, *tensor.shape[-1:], tensor.count)
    if raw := tensor.raw:  # spares a plain copy the import of numpy
        size = count * tensor.dtype.size
        return raw[0].read(raw[1] + tensor.nbytes - size, size)
    box = [(size - 1, size) for size in tensor.shape[:-1]]
    return tensor.part((*box, *((size - count, size) for size in tensor.shape[-1:]))).tobytes()


def settle_ties(match: Match) -> None:
    ties, roles = match.variant.architecture.ties, match.roles
    match.settings.measured["tied"] = match.settings.configured.get("tied") is not False and all(
        role not in roles
        or original not in roles
        or _looks_equal(roles[role].tensor, roles[original].tensor)
        for role, original in ties.items()
    )


class ByRegistry:
    def __init__(self, match: Match, layout: Layout, flags: Flags, strict: bool) -> None:
        self._match, self._flags, self._strict = match, flags, strict
        self._source, self._settings = match.variant, match.settings
        self._architecture = layout.architecture
        self._check_settings(layout)
        self._head = str(flags.settings.get("head", match.variant.head))
        settle_ties(match)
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
        self._extra = Plan("", "", None)

    def _check_settings(self, layout: Layout) -> None:
        known = [*self._architecture.setting_names, *layout.switches]
        for name, value in self._flags.settings.items():
            if name not in known:
                raise UsageError(
                    f"--set {name}: {self._architecture.name} has no such setting.",
                    f"{nearest(name, known)}It has {', '.join(known)}.",
                )
            if self._settings.measured.get(name, value) != value:
                raise UsageError(
                    f"--set {name}={value}: the shapes say {self._settings.measured[name]}."
                )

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
        plan.settings, plan.config = self._settings, match.config
        plan.source_values = {
            self._source.layout.respelled(name).replace(
                "{scope}", self._source.document.get("scope", "")
            ): value
            for name, value in match.values.items()
            if name not in match.ignored
            or name.removeprefix(match.prefix) in self._source.document.section("buffers")
        }
        plan.prefix, plan.source_prefix = self._prefix, match.prefix
        copies = {value.sources for _, value in match.copies}
        plan.second_names = {
            name for name, value in plan.source_values.items() if value.sources in copies
        }
        self._check_source()
        self._absorb()
        self._write(restore_ties or not self._same)
        self._account_for_the_rest()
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
            for condition, reason in self._target.document.section("no_parity_when").items():
                if match.holds(condition):
                    plan.no_parity = f"No setting makes {self._target} compute the same: {reason}."
                    plan.warnings.append(plan.no_parity)
        return plan

    def _check_source(self) -> None:
        match, plan = self._match, self._plan
        if match.misfits:
            raise MappingError(
                f"It is named like {self._source}, but:\n{listed(match.misfits)}",
                "Check the file. If it is another model, pass --mapping none.",
            )
        lenient = self._same and not self._strict
        if missing := match.missing():
            problem = f"It is {self._source}, but these tensors are missing:\n{listed(missing)}"
            if not (lenient or self._flags.removes_tensors):
                raise MappingError(
                    problem, "If that is meant, pass --drop with one of their names."
                )
            plan.warnings.append(problem)
        open_names = [
            n for n in match.uncovered if not self._flags.matches("transpose", n, match.values[n])
        ]
        if open_names and not lenient and not self._strict:
            open_names = self._settle_by_convention(open_names)
        if open_names and not lenient:
            lines = (
                f"{name} ({boxes.show(match.values[name].tensor.shape)})" for name in open_names
            )
            example = shlex.quote(open_names[0])
            raise MappingError(
                f"It is {self._source}, but no rule covers these tensors:\n{listed(lines, 40)}",
                f"Pass --keep {example} to carry one over as it is, --transpose for a linear "
                "layer's weight, or --drop.",
            )
        if open_names:
            plan.notes.append(
                f"Not part of {self._architecture.name}, and carried over as they are: "
                f"{', '.join(open_names[:5])}" + (" and more." if open_names[5:] else ".")
            )

    def _settle_by_convention(self, names: list[str]) -> list[str]:
        """Whole layers added to a known model, such as a custom head. Returns what stays open."""
        values = {name: self._match.values[name] for name in names}
        source, target = self._source.convention, self._target.convention
        try:
            extra = ByConvention(values, source, target, self._flags, {}).plan()
        except MappingError:
            return names
        in_layers = {name for pair in extra.layers for name in pair.tensors}
        if loose := [
            value.sources[0] for name, value in extra.outputs.items() if name not in in_layers
        ]:
            return loose
        self._extra = extra
        modules = listed(pair.source.module for pair in extra.layers)
        self._plan.warnings.append(
            f"These are no part of {self._architecture.name}, and were converted by convention:\n"
            f"{modules}"
        )
        return []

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
        return name.replace("{scope}", self._target.document.get("scope", ""))

    def _probe(
        self, variant: Variant, binding: Binding, index: Index, prefix: str, part: int
    ) -> Probe:
        module = patterns.render(variant.prefixed(binding, binding.stored_module, prefix), index)
        return Probe(
            module.replace("{scope}", variant.document.get("scope", "")),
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
        plan.include(self._extra)
        settled = {
            *self._extra.dropped,
            *(s for value in self._extra.outputs.values() for s in value.sources),
        }
        for name in match.uncovered:
            if not settled.issuperset(match.values[name].sources):
                plan.add(name, match.values[name])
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
                "Pass --drop to leave them out, or --keep to carry them over as they are.",
            )

    def _drop_copy(self, original: Value, copy: Value, is_read: bool) -> None:
        self._plan.equalities.append(Equality(original, copy, is_read))
        self._plan.drop(
            copy, f"{'tied to' if is_read else 'a second name for'} {original.sources[0]}"
        )


def known_kinds(match: Match) -> dict[str, str]:
    """Each tensor's kind, where the layout stores it by its framework's convention."""
    kinds = conventions.kinds()
    return {
        f.name: f.binding.modules[0].kind.name
        for f in match.found
        if not f.binding.exceptional and f.binding.modules[0].kind is not kinds["parameter"]
    }
