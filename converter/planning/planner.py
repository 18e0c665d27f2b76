"""Chooses what to plan by: a template, a file, the registry, or else the conventions."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from ..checkpoint.selection import models_in
from ..common.errors import MappingError, SourceError, UsageError, listed
from ..common.lazy import on_first_use
from ..common.names import unwrapped
from ..common.records import frozen
from ..common.remarks import Code, Remark
from ..formats.checkpoint import JOIN_THEM
from ..registry import conventions
from ..registry.settings import Settings
from ..tensors import boxes, tree
from ..tensors.operations import Fold
from ..tensors.values import Value, renamed, tensors_of
from . import unmerged
from .by_name import layers_by_name, unchanged
from .by_registry import completeness
from .by_registry.match import Match
from .by_rules import RuleFile
from .discarding import discarded
from .draft import Draft
from .plan import Plan
from .recogniser import Recognised
from .request import Inputs, Request, Target
from .source_view import view_of

if TYPE_CHECKING:
    from . import guessing, link_planner, registry_planner, template_planner
    from .by_catalogue import planner as by_catalogue
    from .by_links.links import Learnt
else:  # a conversion loads only the route that it takes; a template's needs numpy
    by_catalogue = on_first_use("converter.planning.by_catalogue.planner")
    guessing = on_first_use("converter.planning.guessing")
    link_planner = on_first_use("converter.planning.link_planner")
    registry_planner = on_first_use("converter.planning.registry_planner")
    template_planner = on_first_use("converter.planning.template_planner")


def make_plan(inputs: Inputs, target: Target, request: Request) -> Plan:
    """The plan for one conversion. It raises MappingError where something must be asked."""
    if target.takes_reference and not inputs.template:
        with suppress(MappingError):  # the target's own convention may ask less
            plan = Planner(
                inputs, target._replace(convention=conventions.reference()), request
            ).plan()
            if target.takes_reference(tensors_of(plan.outputs)):
                return plan
    return Planner(inputs, target, request).plan()


class Planner:
    """Makes one plan."""

    def __init__(
        self, inputs: Inputs, target: Target, request: Request, learnt: Learnt | None = None
    ) -> None:
        """`learnt` is what running both models has shown. It needs a template."""
        self._inputs, self._learnt = inputs, learnt
        checkpoint = inputs.source.checkpoint
        if checkpoint.part and request.choice.mapping != "none":
            raise SourceError(f"{checkpoint.label}: {checkpoint.part}.", JOIN_THEM)
        self._view = view = view_of(inputs, target, request, runs_models=learnt is not None)
        self._dtype = request.casting.dtype
        self._all_values, self._values = view.prepare(inputs.masks)
        self._refuse_quantised()
        self._refuse_unmerged()
        self._refuse_ungathered()
        named = view.named
        if view.choice.layout and (
            view.choice.mapping == "none" or named.file or named.keeps_names
        ):
            raise UsageError("--layout needs the registry.", "Leave out --layout or --mapping.")

    def plan(self) -> Plan:
        """By the first of the means that applies."""
        view, named = self._view, self._view.named
        is_mapped = view.choice.mapping != "none" and not view.shares_convention
        if self._learnt or named.links:
            draft = link_planner.plan_links(view, self._inputs.masks, self._learnt)
        elif view.template and not (named.pairs or named.rules):
            draft = template_planner.TemplatePlanner(view, view.template, self._values).plan()
        elif view.weights.is_everything and is_mapped:
            draft = self._plan_whole_checkpoint()
        else:
            draft = self._plan_model(self._values)
        self._describe_source(draft)
        if view.restored:
            draft.remarks += view.restored.remarks
            draft.asked_settings.update(view.restored.asked_settings)
        planned_names = set(draft.outputs) if draft.known else set()
        view.flags.after(draft)
        if draft.known and not view.template:
            draft.remarks += registry_planner.about_renaming(
                draft.known, planned_names, draft.outputs
            )
        self._account_for_flags(draft)
        if view.quantised:
            view.quantised.check(draft.outputs, view.checkpoint.label)
        self._add_notes(draft)
        return self._finished(draft)

    def _refuse_quantised(self) -> None:
        """Before any mapping, whose questions would invite the user to harm it."""
        view = self._view
        found, label = view.quantised, view.checkpoint.label
        if found is None or not found.among(self._values):
            return
        if view.template:
            names = {name for layer in found.layers.values() for name in layer}
            if not names <= view.template.tensors.keys():
                raise found.refusal(label, "the template's are not stored alike")
        elif view.choice.mapping == "none":
            return
        if not view.shares_convention or view.named.architecture or view.choice.layout:
            raise found.refusal(label, "the target stores its layers otherwise")

    def _refuse_unmerged(self) -> None:
        """Unless the user says how such layers are to be mapped."""
        view = self._view
        is_stated = view.choice.mapping != "auto" or view.template or any(view.flags.answers)
        if is_stated or (view.shares_convention and not view.choice.layout):
            return
        if refusal := unmerged.refusal(view.checkpoint, self._values):
            raise refusal

    def _refuse_ungathered(self) -> None:
        """ZeRO 3 leaves a weight that it has not gathered as a vector with no elements."""
        empty = [name for name, value in self._values.items() if value.tensor.shape == (0,)]
        weights = [name for name in empty if name.endswith((".weight", "_weight"))]
        if weights and self._view.choice.mapping != "none":
            raise SourceError(
                f"{self._view.checkpoint.label}: these weights are empty, as ZeRO 3 leaves them "
                f"unless it gathers them for saving:\n{listed(weights, 4)}",
                "Convert the folder of the run's checkpoint, which holds the files of all ranks.",
            )

    def _plan_model(self, values: dict[str, Value]) -> Draft:
        view, named = self._view, self._view.named
        if named.pairs:
            draft = template_planner.plan_pairs(view, named.pairs, values)
        elif named.rules:
            draft = self._by_rules(named.rules, values)
        elif view.choice.mapping == "none":
            description = "none: the container changes, nothing else"
            draft = unchanged(values, Draft("none", description, view.convention))
        else:
            draft = self._by_knowledge(values)
        if view.template:
            template_planner.fit_known_mapping(draft, view.template, view.flags.answers)
        return draft

    def _by_knowledge(self, values: dict[str, Value]) -> Draft:
        """By the registry if it knows the model and has a layout to write; else by convention."""
        view, architecture = self._view, self._view.named.architecture
        matches, outer_prefix = self._recognised(values)
        near_miss = view.recogniser.near_misses[:1]
        wants_layout = matches and not self._keeps_names(matches[0])
        if wants_layout and (draft := registry_planner.plan_matches(view, matches)):
            if outer_prefix:
                draft.remark(
                    Code.MAPPING, f"The prefix '{outer_prefix}' is left off.", outer_prefix
                )
            return draft
        if view.target.needs_layout:
            raise MappingError(
                f"{view.checkpoint.label}: no {view.target.layout} layout is known for this model.",
                f"`weightferry mappings list {view.target.layout}` shows the models that have one. "
                "Port another by --source-model and --target-model.",
            )
        if view.choice.layout or architecture:
            problem = f"its tensors are not those of {architecture or 'any known architecture'}"
            if matches:
                problem += f", or it has no layout for {view.target.convention}"
            raise MappingError(
                " ".join([f"{view.checkpoint.label}: {problem}.", *near_miss]),
                "`weightferry mappings list` shows the architectures and their layouts. "
                "`--mapping ARCH` overrides the model_type of a config.json.",
            )
        if matches:
            match = matches[0]
            stored_by = match.variant.convention.name
            return self._by_convention(dict(match.values), match.known_kinds(), stored_by)
        try:
            return self._by_convention(values, {}, view.convention)
        except MappingError as error:
            error.remedy = " ".join([error.remedy, *near_miss])
            raise

    def _keeps_names(self, match: Match) -> bool:
        """A command that answers the conventions' questions was written for the source's names."""
        view, flags = self._view, self._view.flags
        insists = view.named.architecture or view.choice.layout or view.target.needs_layout
        if insists or not match.variant.architecture.document.get("yields_to_answers"):
            return view.named.keeps_names
        is_answered = flags.answers_for_any and any(
            flags.answers_for(found.name, match.values[found.name]) for found in match.found
        )
        return view.named.keeps_names or is_answered or bool(flags.answers.flatten)

    def _recognised(self, values: dict[str, Value]) -> Recognised:
        """What the registry makes of the model, which must have all its blocks either way."""
        view, found = self._view, Recognised([])
        insists = bool(view.named.architecture or view.choice.layout or view.target.layout)
        must_map = insists or not view.shares_convention
        may_tidy = bool(view.target.convention) and not view.weights.is_everything
        if (must_map or may_tidy) and not (view.quantised and view.quantised.among(values)):
            found = view.recogniser.find(values, under_any_prefix=must_map)
        if not found.matches:
            is_whole_model = not view.flags.removed and not view.weights.asked_key
            if view.checkpoint.owns_folder and is_whole_model:
                completeness.require_configured_counts(values, view.config)
            return found
        completeness.require_all_blocks(found.matches, view.flags)
        if found.matches[0].misfits and view.shares_convention and not view.named.architecture:
            return Recognised([])  # odd shapes do no harm where nothing has to move
        return found

    def _by_rules(self, rules: RuleFile, values: dict[str, Value]) -> Draft:
        view, settings = self._view, Settings(self._view.flags.settings)
        settled, rest = rules.apply(values, settings)
        draft = self._by_convention(rest, {}, view.convention)
        draft.asked_settings |= settings.asked
        draft.include(settled)
        draft.method = "file"
        draft.description = f"{rules.label}, then {draft.description}" if rest else rules.label
        draft.convention = view.target.convention or view.convention
        draft.layers = layers_by_name(draft)
        return draft

    def _by_convention(
        self, values: dict[str, Value], kinds: dict[str, str], source: str | None
    ) -> Draft:
        """Layer by layer. Where both sides store alike, everything passes through."""
        view, wanted, remark = self._view, self._view.target.convention, None
        if source is None and wanted:
            to_reference = conventions.alike(conventions.reference(), wanted)
            source, remark = guessing.guess_convention(view.checkpoint, values, to_reference)
        if source is None or wanted is None or conventions.alike(source, wanted):
            draft = Draft("same", "same convention: names and values pass through", source)
            draft = unchanged(values, draft)
        else:
            bare = renamed(values, unwrapped(list(values)))
            sides = conventions.convention(source), conventions.convention(wanted)
            kinds = {**view.kinds, **kinds}
            draft = by_catalogue.plan(bare, view.weights, view.config, sides, view.flags, kinds)
        draft.remarks += [remark] if remark else []
        return draft

    def _plan_whole_checkpoint(self) -> Draft:
        """Each model in it is mapped where it lies. The rest stays as it is."""
        checkpoint, convention = self._view.checkpoint, self._view.target.convention
        whole = Draft("none", "none: no model was found in it", convention)
        rest = dict(self._values)
        for model in models_in(checkpoint.tree):
            prefix = "".join(f"{level}." for level in model.path)
            stored = {prefix + name for name in tree.tensors(model.node, checkpoint.label)}
            stored -= checkpoint.training_state.keys()
            names = [name for name, value in rest.items() if value.sources[0] in stored]
            draft = self._plan_model({name.removeprefix(prefix): rest.pop(name) for name in names})
            whole.models[model.path] = frozen({name: prefix + name for name in draft.outputs})
            draft.outputs = {prefix + name: value for name, value in draft.outputs.items()}
            whole.method, whole.description = draft.method, draft.description
            whole.include(draft)
        for name, value in rest.items():
            whole.add(name, value)
        if rest:
            whole.remarks.append(_about_the_rest(rest, convention))
        return whole

    def _describe_source(self, draft: Draft) -> None:
        """Say how the source's own model would be loaded, where the planner has not."""
        checkpoint, values = self._view.checkpoint, draft.parity.source_values
        if not values or checkpoint.part_names:
            state = checkpoint.training_state
            weights = self._all_values
            if state:
                weights = {n: v for n, v in weights.items() if v.sources[0] not in state}
            values = renamed(weights, unwrapped(list(weights)))
        if conventions.numbers_layers(checkpoint.convention):  # it loads by the stored paths
            values = {value.sources[0]: value for value in values.values()}
        convention = draft.parity.source_convention or self._view.convention
        draft.parity = draft.parity._replace(source_values=values, source_convention=convention)

    def _account_for_flags(self, draft: Draft) -> None:
        """A flag that nothing asked for is reported. One that should have moved values stops it."""
        view = self._view
        for flag, value in view.flags.unheeded():
            problem = f"--{flag} {value} has no effect on this mapping ({draft.description})."
            reorders = "flatten" in flag and not value.endswith("=1") and _moves_channels(draft)
            if (flag == "axes" or reorders) and not self._learnt:
                raise UsageError(problem, "Leave it out, or say the same in a mapping file.")
            draft.remark(Code.IDLE_FLAG, problem, f"--{flag}")
        if draft.known or draft.models:
            return
        for name in sorted(view.flags.settings.keys() - draft.asked_settings):
            draft.remark(
                Code.IDLE_FLAG, f"--set {name} has no effect: nothing asks for it.", "--set"
            )
        if view.named.architecture:
            text = (
                f"--mapping {view.choice.mapping} has no effect: the template is not that, "
                "or has the source's layout."
            )
            draft.remark(Code.IDLE_FLAG, text, "--mapping")

    def _add_notes(self, draft: Draft) -> None:
        view = self._view
        if view.quantised:
            draft.remark(Code.MAPPING, f"It is quantised ({view.quantised.scheme}), and stays so.")
        done = {type(step) for value in draft.outputs.values() for step in value.history}
        if any(issubclass(kind, Fold) for kind in done):
            draft.remark(
                Code.MAPPING,
                "Masks, weight norm and spectral norm are folded into dense weights; --no-fold "
                "keeps their parts.",
            )
        draft.remarks += unmerged.remarks(draft.outputs)
        if draft.method == "conventions":
            draft.remarks += [
                Remark(Code.MAPPING, miss) for miss in view.recogniser.near_misses[:1]
            ]

    def _finished(self, draft: Draft) -> Plan:
        view, tensors = self._view, self._view.weights.selection.tensors
        if not draft.outputs and (tensors or not view.weights.is_everything):
            raise MappingError(
                f"{view.checkpoint.label}: every tensor is dropped, so there is nothing to write."
            )
        plan = draft.frozen()
        constants = view.restored.left_out if view.restored else {}
        trained = discarded(draft, tensors, {**view.checkpoint.training_state, **constants})
        return plan._replace(
            losses=plan.losses._replace(trained=tuple(trained)),
            dtype=self._dtype,
            quantised=view.quantised.scheme if view.quantised else "",
        )


def _about_the_rest(rest: dict[str, Value], convention: str | None) -> Remark:
    """Return the remark on a whole checkpoint's tensors that belong to none of its models."""
    matrices = [name for name, value in rest.items() if boxes.has_orientation(value.tensor.shape)]
    return Remark(
        Code.LOST_TRAINING_STATE,
        f"Tensors outside the model, such as an optimizer's ({next(iter(matrices or rest))}), are "
        f"carried as they are. {convention} may want them under other names, or transposed.",
        list(rest),
        "Select the model in place of everything. --with-optimizer then translates its optimizer.",
        lowered_to=None if matrices else "warning",
    )


def _moves_channels(draft: Draft) -> bool:
    source, target = (
        conventions.convention(name or conventions.reference())
        for name in (draft.parity.source_convention, draft.convention)
    )
    return source.channels_last != target.channels_last
