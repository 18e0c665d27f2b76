"""The source as a request presents it: its convention, its plain weights, and its names."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import cached_property, partial

from ..checkpoint.views import bfloat16, folding, quantised
from ..checkpoint.weights import Weights
from ..common.errors import UsageError
from ..common.names import matches, unwrapped
from ..formats.checkpoint import Restored
from ..registry import conventions
from ..registry.index import Registry
from ..tensors.operations import Transpose
from ..tensors.values import Value, renamed, stored_values
from .draft import Draft
from .flags import Flags
from .identifying import identify
from .layers.guessing import guess_convention
from .layers.model import FileModel
from .layouts import completeness
from .layouts.match import Evidence, Match
from .layouts.recognition import Recognised, Recogniser
from .named_mapping import named_mapping
from .request import Inputs, MappingChoice, Request, Target
from .template import Template


class SourceView:
    """What every planner starts from."""

    def __init__(
        self, inputs: Inputs, target: Target, request: Request, runs_models: bool = False
    ) -> None:
        """Prepare the source. `runs_models` says that the links come from running both models."""
        source, template = inputs.source, None
        if inputs.template:  # it decides the target's convention
            template = Template(inputs.template, request.fit, request.casting, target.convention)
            target = Target(template.convention.name)
        self.weights, self.checkpoint, self.masks = source, source.checkpoint, inputs.masks
        self.target, self.template, self.choice = target, template, request.choice
        self._folds, self.dtype = request.folds, request.casting.dtype
        self.flags = Flags(request, has_template=template is not None)
        self.convention = self.checkpoint.convention
        if stated := request.choice.source_convention:
            self.convention = conventions.convention(stated.lower()).name
        self.registry = Registry()
        self.named = named_mapping(request.choice, self.registry)
        self.runs_models = runs_models
        if template and self._sees_layers:
            template.name_parts()
        self.restored = self._restored()
        if self.restored:
            self.convention = self.restored.convention
        config = {} if self.choice.mapping == "none" else self.checkpoint.config
        if template and not config:
            config = template.checkpoint.config
        evidence = Evidence(
            self.convention, config, self.flags.settings, self.checkpoint.owns_folder
        )
        self.recogniser = Recogniser(
            self.checkpoint, evidence, self.registry, self.named.architecture
        )
        self.config = config
        as_meant = bfloat16.restored_tensors(source.selection.tensors, self._stored_by)
        self.quantised = quantised.find(as_meant, config)
        # All the source's tensors, and those that the flags leave for the planners.
        self.all_values, self.values = self._prepared(inputs.masks)

    def narrowed(self, values: dict[str, Value]) -> SourceView:
        """Return a view of one of the models in a whole checkpoint."""
        view = copy.copy(self)
        view.values = values
        return view

    def without_dropped(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Return the values that no --drop names."""
        return {n: value for n, value in values.items() if not self.flags.matches("drop", n, value)}

    @cached_property
    def recognised(self) -> Recognised:
        """The layouts that the source fits. Raises if the model lacks some of its blocks."""
        found, values = Recognised([]), self.values
        insists = bool(self.named.architecture or self.choice.layout or self.target.layout)
        must_map = insists or not self.shares_convention
        may_tidy = bool(self.target.convention) and not self.weights.is_everything
        if (must_map or may_tidy) and not (self.quantised and self.quantised.among(values)):
            found = self.recogniser.find(values, under_any_prefix=must_map)
        if not found.matches:
            is_whole_model = not self.flags.removed and not self.weights.asked_key
            if self.checkpoint.owns_folder and is_whole_model:
                completeness.require_configured_counts(values, self.config)
            return found
        completeness.require_all_blocks(found.matches, self.flags)
        if found.matches[0].misfits and self.shares_convention and not self.named.architecture:
            return Recognised([])  # odd shapes do no harm where nothing has to move
        return found

    @cached_property
    def known_layouts(self) -> tuple[Match, Match] | None:
        """The layouts of the source and of the template, if they are two of one architecture."""
        if self.choice.mapping == "none" or not self.template:
            return None
        if not (sources := self.recogniser.find(self.values, under_any_prefix=True).matches):
            return None
        choice = MappingChoice(self.choice.mapping, settings=self.choice.settings)
        found = [
            (source, target)
            for target in identify(self.template.checkpoint, self.template.tensors, choice)
            for source in sources
            if source.variant.architecture.name == target.variant.architecture.name
        ]
        found.sort(key=lambda pair: pair[0].variant.head != pair[1].variant.head)
        return found[0] if found and str(found[0][0].variant) != str(found[0][1].variant) else None

    @cached_property
    def layered_model(self) -> FileModel:
        """The source's tensors, grouped into layers for pairing."""
        stored_by = self.convention or (self.named.pairs and self.named.pairs.source.name)
        stored_by = stored_by or guess_convention(self.checkpoint, self.values, False).convention
        convention = conventions.convention(stored_by or conventions.reference())
        return FileModel(self.checkpoint, self.values, convention, kinds=self.kinds)

    def refuse_template_answers(self, draft: Draft) -> None:
        """Raise if a flag answers a question of --like, although the mapping left none open."""
        if self.template and (given := self.flags.answers.only_for_inference):
            raise UsageError(
                f"With --like, --{given[0]} answers a question of inference, but the mapping is "
                f"known: {draft.description}.",
                "Leave it out, or pass --mapping none to infer the mapping.",
            )

    @property
    def _sees_layers(self) -> bool:
        """Whether planning goes by layers, and not by a file that names tensors as stored."""
        named = self.named
        is_by_stored_names = (
            named.rules or named.links or (named.pairs and not named.pairs.has_parts)
        )
        return not (self._is_verbatim or is_by_stored_names or self.runs_models)

    def _restored(self) -> Restored | None:
        """Return the source as ordinary layers, unless the output can store them as it does."""
        restore, tensors = self.checkpoint.restore, self.weights.selection.tensors
        if restore is None or not self._sees_layers or self.choice.source_convention:
            return None
        is_stored_alike = bool(self.convention) and self.shares_convention
        if self.template:
            is_stored_alike = is_stored_alike and self.template.tensors.keys() <= tensors.keys()
        if is_stored_alike:
            return None
        restored = restore(stored_values(tensors), self.flags.settings)
        # --transpose for a stored name says how that tensor lies, and must not turn it back.
        for glob in self.flags.answers.transpose:
            for value in restored.values.values():
                if value.has(Transpose) and matches(value.sources[0], glob):
                    return None
        return restored

    @property
    def kinds(self) -> Mapping[str, str]:
        """The kinds of layer that the source's file states, by their tensors' names."""
        return self.restored.kinds if self.restored else {}

    @property
    def _stored_by(self) -> str | None:
        return self.convention or self.checkpoint.usual_convention

    @property
    def shares_convention(self) -> bool:
        """Whether the target stores its layers as the source does."""
        wanted, source_convention = (
            self.target.convention,
            self.convention or conventions.reference(),
        )
        return wanted is None or conventions.alike(source_convention, wanted)

    @property
    def _is_verbatim(self) -> bool:
        """Whether tensors stay as they are stored, with training state and the parts of norms."""
        return (self.choice.mapping == "none" and not self.template) or self.weights.is_everything

    def _prepared(self, masks: Weights | None) -> tuple[dict[str, Value], dict[str, Value]]:
        """Return all the source's values, and those that the flags leave for the planners."""
        checkpoint, template, named = self.checkpoint, self.template, self.named
        values = self._plain_weights(masks)
        is_by_pairs = bool(named.pairs or named.links or (template and not named.rules))
        # Pairs name a numbered layer by its stored path. Conventions go by readable names.
        if is_by_pairs:
            is_respelled = not conventions.numbers_layers(checkpoint.convention)
        else:
            is_respelled = not self.shares_convention
        if not self._is_verbatim and checkpoint.readable_names and is_respelled:
            values = renamed(values, [checkpoint.readable_names.get(n, n) for n in values])
        rest, parts = values, checkpoint.part_names
        if parts and self._sees_layers and (is_by_pairs or not self.shares_convention):
            rest = renamed(values, [parts.get(name, name) for name in values])
        left_out = {} if self._is_verbatim else checkpoint.training_state
        if self.restored:
            left_out = {**left_out, **self.restored.left_out}
        if self.shares_convention and not is_by_pairs:  # the object graph still names the copies
            left_out = {n: why for n, why in left_out.items() if n not in checkpoint.copies}
        rest = self.flags.before(rest, left_out)
        if template and not named.file and not self.runs_models:
            folding.require_like(rest, template.values, no_fold=not self._folds)
        return values, rest

    def _plain_weights(self, masks: Weights | None) -> dict[str, Value]:
        """Return the stored tensors with bfloat16 restored, and masks and norms folded."""
        tensors, checkpoint = self.weights.selection.tensors, self.checkpoint
        if not self._stored_by and not self._is_verbatim:
            bfloat16.refuse_suspects(tensors, checkpoint.label)
        values = self.restored.values if self.restored else stored_values(tensors)
        values = bfloat16.restored(values, self._stored_by)
        if self._folds and not self._is_verbatim:
            values = self._folded(values)
        if masks:
            values = folding.apply_masks(values, masks.readable(), masks.checkpoint.label)
        return values

    def _has_a_layout_with_parts(self, values: dict[str, Value]) -> bool:
        """Whether the target's library stores the parts of the model's weight norms."""
        wanted = self.target.convention
        if not wanted or self.named.keeps_names or self.named.file:
            return False
        return bool(folding.reparametrised(values)) and any(
            not match.uncovered
            and self.registry.default_layout(match.variant.architecture.name, wanted)
            for match in self.recogniser.find(values, under_any_prefix=True).matches
        )

    def _folded(self, values: dict[str, Value]) -> dict[str, Value]:
        values = folding.fold_masks(values)
        if self.template:
            keeps_parts = bool(folding.reparametrised(self.template.values))
        else:  # transformers' own models keep a norm's parts
            keeps_parts = self.shares_convention and "model_type" in self.config
            keeps_parts = keeps_parts or self._has_a_layout_with_parts(values)
        if keeps_parts or self.runs_models or self.named.links:  # links fold what they need
            return values
        source_convention = conventions.convention(self.convention or conventions.reference())
        return folding.fold_norms(
            values, partial(self.flags.value_for, "kind"), source_convention.turns("linear")
        )


def model_weights(source: Weights, masks: Weights | None) -> dict[str, Value]:
    """Return the tensors of the source's model, under the names that links use."""
    checkpoint = source.checkpoint
    tensors = {n: t for n, t in source.readable().items() if n not in checkpoint.training_state}
    stored_by = checkpoint.convention or checkpoint.usual_convention
    values = bfloat16.restored(stored_values(tensors), stored_by)
    if masks:
        values = folding.apply_masks(values, masks.readable(), masks.checkpoint.label)
    if conventions.numbers_layers(checkpoint.convention):
        return values
    return renamed(values, unwrapped([checkpoint.readable_names.get(n, n) for n in values]))
