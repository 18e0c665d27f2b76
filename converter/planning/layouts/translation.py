"""Plans from one layout of an architecture to another."""

from collections.abc import Collection

from ...common.errors import MappingError, UsageError, listed
from ...common.questions import question
from ...common.records import frozen
from ...common.remarks import Code, Remark
from ...common.text import flag
from ...registry import conventions, model_options, patterns, storage_recipes
from ...registry.known_model import KnownModel
from ...registry.layouts import Binding, Layout, Module
from ...registry.patterns import Index
from ...tensors.differences import looks_equal
from ...tensors.dtypes import DTYPES
from ...tensors.operations import AddRow, Fill, FoldBias, Split, Tie, ZeroBias
from ...tensors.values import Value
from ..doubts import Doubt, questions_about
from ..draft import Draft
from ..flags import Flags
from ..plan import Equality, Parity
from . import completeness, coverage
from .layer_pairs import LayerPairs
from .match import Match
from .numbering import number_layers
from .obstacles import obstacles


class LayoutTranslator:
    """Plans one match into another layout.

    With `strict`, a tensor that the layout does not cover stops the conversion.
    `head` is written unless --set names another.
    """

    def __init__(self, match: Match, layout: Layout, flags: Flags, strict: bool, head: str) -> None:
        self._match, self._flags, self._strict = match, flags, strict
        self._source, self._settings = match.variant, match.settings
        self._architecture = layout.architecture
        coverage.check_settings(match, layout, flags)
        self._head = str(flags.settings.get("head", head))
        self._tied = settle_ties(match)
        self._options = self._settings.options = model_options.of_source(
            match.variant, match.config, self._settings
        )
        if self._settings.evaluate(layout.declared.unties_when, **self._options):
            self._settings.measured["tied"], self._tied = False, []
        switches = {switch: self._settings.get(switch) for switch in layout.switches}
        self._target = layout.variant(self._target_head(layout), switches)
        # Between layouts that store alike, names and anything extra stay as they are.
        self._same = self._head == match.variant.head and self._source.stores_like(self._target)
        is_wrapper = match.prefix in self._source.declared.wrappers
        self._prefix = match.prefix if self._same and not is_wrapper else self._target.prefix
        head = "" if list(self._architecture.heads) == ["base"] else f" ({self._head})"
        description = f"registry, {self._source} to {self._target}{head}"
        self._draft = Draft("registry", description, layout.convention.name)
        self._used: set[str] = set()
        self._second_names: set[str] = set()

    def _target_head(self, layout: Layout) -> str:
        if self._head not in self._architecture.heads:
            raise UsageError(
                f"--set head={self._head}: no such head.",
                f"Use one of {', '.join(self._architecture.heads)}.",
            )
        if self._head in layout.heads:
            return self._head
        names = [f.name for f in self._match.found if f.binding.modules[0].in_head]
        answers = ["--set head=base", " ".join(flag("keep", name) for name in names)]
        raise MappingError(
            f"{layout} has no {self._head} head, so these tensors have no place:\n{listed(names)}",
            "Pass --set head=base to convert the model without it, or --keep them as they are.",
        ).asking(question(f"The {self._head} head", f"{layout} has none", answers))

    def plan(self, restore_ties: bool) -> Draft:
        """Plan every tensor. `restore_ties` writes a tied tensor under both of its names."""
        match, draft = self._match, self._draft
        source_values = self._source_values()
        copies = {value.sources for _, value in match.copies}
        self._second_names.update(n for n, v in source_values.items() if v.sources in copies)
        for remark in match.remarks:  # a change of container reads no setting
            draft.remarks.append(
                remark._replace(without_config="warning") if self._same else remark
            )
        draft.remarks += coverage.check_whole(match, self._flags, self._same and not self._strict)
        extras = coverage.plan_extras(
            match, self._target.convention, self._flags, self._same, self._strict
        )
        self._absorb()
        self._fold()
        self._write(restore_ties or not self._same)
        self._account_for_the_rest()
        draft.include(extras)
        self._add_buffers()
        number_layers(draft, match, self._target)
        if self._same:
            self._keep_the_sources_order()
        else:
            for variant in (self._source, self._target):
                for advice in variant.declared.agreement:
                    draft.remark(Code.LIBRARY_SETUP, f"{variant}: {advice}", str(variant))
                if variant.layout.is_built_in and not variant.layout.is_tested:
                    text = (
                        f"{variant} is untested: no library that installs has a model with these "
                        "names. Check the output with `verify` and your own model."
                    )
                    draft.remark(Code.MAPPING, text, str(variant))
        draft.remarks += obstacles(match, self._target, self._options, self._flags.harmless)
        draft.taken_as_tied = self._tied
        draft.parity = Parity(
            source_values=source_values,
            second_names=frozenset(self._second_names),
        )
        draft.known = KnownModel(
            self._source,
            self._target,
            match.prefix,
            self._prefix,
            frozen(match.config),
            self._settings.frozen(),
        )
        return draft

    def _source_values(self) -> dict[str, Value]:
        """Return the source's tensors as its library's model of today names them."""
        match, source = self._match, self._source
        buffers, needs_all = (
            source.declared.buffers,
            conventions.numbers_layers(source.convention.name),
        )
        return {
            source.scoped(source.layout.respelled(name)): value
            for name, value in match.values.items()
            if needs_all or name not in match.ignored or name.removeprefix(match.prefix) in buffers
        }

    def _add_buffers(self) -> None:
        for name, entry in self._target.declared.buffers.items():
            shape = tuple(self._settings.size(size) for size in entry["shape"])
            fill = Fill(DTYPES[entry["dtype"]], shape, entry["fill"])
            self._draft.add(self._prefix + name, Value.made(fill))

    def _keep_the_sources_order(self) -> None:
        places = {value.sources: at for at, value in enumerate(self._match.values.values())}
        outputs = self._draft.outputs.items()
        self._draft.outputs = dict(
            sorted(outputs, key=lambda output: places.get(output[1].sources, len(places)))
        )

    def _absorb(self) -> None:
        """Subtract a bias that the target lacks from the mean of the batch norm after it."""
        roles, absorbs = self._match.roles, self._architecture.declared.absorbs
        stored = {role for binding in self._target.bindings for role in binding.rule.roles}
        for _, binding, index in self._match.found:
            bias_role = binding.rule.roles[0]
            if bias_role in stored or bias_role not in absorbs:
                continue
            bias, mean = (
                patterns.render(bias_role, index),
                patterns.render(absorbs[bias_role], index),
            )
            if mean in roles:
                roles[mean] = Value.made(FoldBias(), roles[mean], roles[bias])

    def _fold(self) -> None:
        """Add the one row of a table that the target lacks to each row of another table."""
        roles = self._match.roles
        for module, host in () if self._same else self._target.declared.folds.items():
            row, table = roles.get(f"{module}.weight"), roles.get(f"{host}.weight")
            if row and table:
                if (rows := row.tensor.shape[0]) > 1:  # the layout's `no_parity_when` says so
                    row = row.then(Split((1, rows - 1), 1, 0))
                roles[f"{host}.weight"] = Value.made(AddRow(), table, row)

    def _instances(self) -> list[tuple[Binding, Index]]:
        """Return every tensor that the target may need, in the order of its model.

        A list of blocks stands where the layout first mentions it, and runs through its numbers.
        """
        first_mention: dict[str, int] = {}
        instances = []
        for position, binding in enumerate(self._target.bindings):
            module = binding.modules[0].name
            lists = []  # that the module lies in, outermost first: each one's place and slot
            for slot in patterns.SLOT.finditer(module):
                lists.append((first_mention.setdefault(module[: slot.end()], position), slot[2]))
            own_place = (first_mention.setdefault(f"{module}.", position), position)
            unnumbered: list[Index] = [] if lists else [()]
            for index in self._match.present.get(module) or unnumbered:
                numbers = dict(index)
                place = [*((start, numbers[slot]) for start, slot in lists), own_place]
                instances.append((place, binding, index))
        instances.sort(key=lambda instance: instance[0])
        return [(binding, index) for _, binding, index in instances]

    def _write(self, restore_ties: bool) -> None:
        """Plan each tensor of the target's layout."""
        match, target = self._match, self._target
        as_stored = {(found.binding.rule, found.numbers): found.name for found in match.found}
        always = target.declared.always
        layers = LayerPairs(match, target, self._prefix)
        lacking = []
        experts: dict[str, list[Value]] = {}  # of each stack, in order
        for binding, index in self._instances():
            module = binding.modules[0]
            if module.name in target.unused and not self._same and module.name not in always:
                continue
            name = self._name(binding, binding.rule.name, index)
            if stored_as := self._same and as_stored.get((binding.rule, index)):
                value: Value | None = match.values[stored_as]
            else:
                value = self._value(binding, index, restore_ties)
            if value is None:
                is_due = target.requires(module) or module.name in always
                if is_due and module.needs(binding.role) and not self._same:
                    lacking.append(name)
                continue
            self._used.update(value.sources)
            if binding.stack:
                self._draft.outputs[name] = value
                if not stored_as:
                    experts.setdefault(name, []).append(value)
                continue
            self._draft.add(name, value)
            if binding.stored_module:
                layers.add(binding, index, name)
            elif sum(other.rule.roles == binding.rule.roles for other in target.bindings) > 1:
                self._second_names.add(name)
        self._draft.outputs.update(
            {name: storage_recipes.stacked(parts) for name, parts in experts.items()}
        )
        self._draft.layers = layers.pairs
        if lacking:
            self._draft.remarks.append(self._about_lacking(lacking))

    def _about_lacking(self, names: list[str]) -> Remark:
        """Return the remark on tensors that the target's model would fill with random values."""
        text = (
            f"The model of {self._target} also has these, which the source lacks:\n{listed(names)}"
        )
        remedy = (
            "Convert a checkpoint that has them, or pass --like with a fresh save of the target's "
            "model and --reinit. For a single file, --drop says that the gap is meant."
        )
        is_meant = all(map(self._flags.excuses, names)) or bool(completeness.missing(self._match))
        return Remark(
            Code.MISSING_TENSORS,
            text,
            names,
            remedy,
            without_config="warning" if is_meant else None,
        )

    def _name(self, binding: Binding, pattern: str, index: Index) -> str:
        name = patterns.render(self._target.prefixed(binding, pattern, self._prefix), index)
        return self._target.scoped(name)

    def _role(self, role: str, restore_ties: bool) -> Value | None:
        match = self._match
        if role in match.waiting:
            raise match.waiting[role]
        if role in match.roles:
            return match.roles[role]
        original = match.roles.get(self._architecture.ties.get(role, ""))
        if original is None or not restore_ties or self._settings.configured.get("tied") is False:
            return None
        return original.then(Tie())

    def _value(self, binding: Binding, index: Index, restore_ties: bool) -> Value | None:
        """Return one tensor of the target, or None if the source lacks what it is made of."""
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
            return rule.recipe.store(parts, self._settings)
        except ValueError as error:
            raise MappingError(
                f"Cannot write '{self._name(binding, rule.name, index)}': {error}.",
                f"{binding.place} asks for it. Check the sizes given with --set or in config.json.",
            ) from None

    def _default(self, module: Module, role_name: str, index: Index) -> Value | None:
        role = module.kind.role(role_name)
        if role.default is not None and module.name in self._match.present:
            return Value.made(Fill(DTYPES[role.dtype], (), role.default))
        weight = self._match.roles.get(patterns.render(f"{module.name}.weight", index))
        if weight and f"{module.name}.{role_name}" in self._architecture.declared.absorbs:
            return Value.made(ZeroBias(weight.tensor.dtype, weight.tensor.shape[:1]))
        if self._same or module.name not in self._target.unused or not module.shape:
            return None
        # The target's model builds this module, though the head never reads it.
        sizes: dict[str, int] = {}
        first, shape = next(iter(module.kind.roles)), tuple(map(self._settings.size, module.shape))
        module.kind.fits(first, shape, sizes)
        if role_name != first:
            shape = tuple(sizes[symbol] for symbol in role.shape)
        return Value.made(Fill(next(iter(self._match.roles.values())).tensor.dtype, shape))

    def _account_for_the_rest(self) -> None:
        """Drop each unwritten source tensor with its reason. Raises if one has none."""
        match, draft, target = self._match, self._draft, self._target
        for name, reason in match.ignored.items():
            draft.drop(match.values[name], reason)
            draft.made_by_model.update(match.values[name].sources)
        homeless = []
        copies = {value.sources: (role, value) for role, value in match.copies}
        for name, binding, index in match.found:
            value, module = match.values[name], binding.modules[0]
            role = patterns.render(binding.rule.roles[0], index)
            if self._used.issuperset(value.sources):
                continue
            if module.name in target.declared.assumes_zero:
                self._drop_zeros(name, value)
            elif module.name in target.declared.lacks:
                draft.drop(value, f"the model of {target} has no such layer")
            elif not target.holds(module) or module.name in target.unused:
                draft.drop(value, f"the {self._head} model does not use it")
            elif reason := module.kind.role(binding.role).reason:
                draft.drop(value, reason)
            elif value.sources in copies:
                self._drop_copy(match.roles[role], copies[value.sources][1], is_read=False)
            elif original := match.roles.get(self._architecture.ties.get(role, "")):
                self._drop_copy(original, match.roles[role], is_read=True)
            else:
                homeless.append(name)
        if homeless:
            text, flags = f"{target} has no place for it", ("--keep {}", "--drop {}")
            doubts = (Doubt(n, match.values[n].tensor.shape, text, flags) for n in homeless)
            raise MappingError(
                f"{target} has no place for these tensors:\n{listed(homeless)}",
                "Pick another --layout, or pass --keep to carry them over as they are. Without "
                "them (--drop), the model computes otherwise.",
            ).asking(*questions_about(doubts, match.values))

    def _drop_zeros(self, name: str, value: Value) -> None:
        self._draft.drop(value, f"{self._target} computes as if it were zero")
        if value.tensor.numpy().any():
            text = f"{self._target} has no place for '{name}', which is not zero."
            remedy = "Convert it for another library."
            self._draft.remarks.append(Remark(Code.LOST_SETTING, text, [name], remedy))
        else:
            self._draft.made_by_model.update(value.sources)

    def _drop_copy(self, original: Value, copy: Value, is_read: bool) -> None:
        self._draft.equalities.append(Equality(original, copy, is_read))
        self._draft.drop(
            copy, f"{'tied to' if is_read else 'a second name for'} {original.sources[0]}"
        )


def as_planned(match: Match, known: KnownModel, outputs: Collection[str]) -> dict[str, Value]:
    """Return a target's tensors under the plan's prefix, scope and spellings."""
    if known.target.declared.numbered:
        return {value.sources[0]: value for value in match.values.values()}
    scoped = known.target.scoped
    names = {name: match.variant.layout.respelled(name) for name in match.values}
    for name, binding, _ in match.found:
        if not binding.modules[0].in_head and names[name].startswith(match.prefix):
            moved = known.target_prefix + names[name][len(match.prefix) :]
            names[name] = moved if scoped(moved) in outputs else names[name]
    return {
        scoped(spelled): match.values[name]
        for name, spelled in names.items()
        if name not in match.ignored or name in outputs
    }


def settle_ties(match: Match) -> list[Equality]:
    """Set `tied` among the match's settings. Returns the pairs whose equality that rests on."""
    roles = match.roles
    pairs = [
        Equality(roles[original], roles[role])
        for role, original in match.variant.architecture.ties.items()
        if role in roles and original in roles
    ]
    is_tied = match.settings.configured.get("tied") is not False and all(
        looks_equal(pair.first.tensor, pair.second.tensor) for pair in pairs
    )
    match.settings.measured["tied"] = is_tied
    return pairs if is_tied else []
