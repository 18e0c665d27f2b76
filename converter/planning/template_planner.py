"""Plans towards a template: by the registry, by inference, or by a file of pairs."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from ..common.errors import MappingError, UsageError
from ..common.records import frozen
from ..common.remarks import Code, Remark
from ..common.text import plural
from ..registry import conventions
from ..registry.settings import MissingSetting
from ..tensors.values import Value
from .by_registry import completeness
from .by_registry.match import Match
from .by_registry.translation import ByRegistry
from .by_template.arrangement import with_stated_images
from .by_template.assembly import assemble
from .by_template.conforming import conform
from .by_template.model import Model
from .by_template.pair_file import BY_ORDER, PairFile
from .by_template.pairing import infer
from .by_template.pairs import Port
from .by_template.questions import by_pattern, open_questions
from .by_template.template import Template
from .doubts import about_directions
from .draft import Draft
from .guessing import guess_convention
from .plan import Pairing
from .recogniser import identify
from .request import Answers, MappingChoice
from .source_view import SourceView

_ANSWERS = ("keep", "transpose", "pair", "fused", "unflatten")


class TemplatePlanner:
    """Uses the registry where it knows both models, and infers the pairs where it does not."""

    def __init__(self, view: SourceView, template: Template, values: dict[str, Value]) -> None:
        self._view, self._template, self._values = view, template, values

    @cached_property
    def source(self) -> Model:
        """The source's layers."""
        return _source_model(self._view, self._values)

    @cached_property
    def known_layouts(self) -> tuple[Match, Match] | None:
        """Two layouts of one architecture, if that is what the source and the template are."""
        view, template = self._view, self._template
        if view.choice.mapping == "none":
            return None
        ours = view.recogniser.find(self._values, under_any_prefix=True).matches
        if not ours:
            return None
        choice = MappingChoice(view.choice.mapping, settings=view.choice.settings)
        found = [
            (own, other)
            for other in identify(template.checkpoint, template.tensors, choice)
            for own in ours
            if own.variant.architecture.name == other.variant.architecture.name
        ]
        found.sort(key=lambda pair: pair[0].variant.head != pair[1].variant.head)
        return found[0] if found and str(found[0][0].variant) != str(found[0][1].variant) else None

    @cached_property
    def _by_registry(self) -> Draft | None:
        """The registry's plan, fitted to the template. None where inference must take over."""
        if self.known_layouts is None:
            return None
        (own, other), flags = self.known_layouts, self._view.flags
        completeness.require_all_blocks([own], flags)
        if own.variant.head != other.variant.head:
            flags.settings.setdefault("head", "base")
        try:
            draft = ByRegistry(own, other.variant.layout, flags, False, own.variant.head).plan(True)
            conform(draft, self._template, other)
        except MappingError as error:
            # A model with layers of its own may have named them differently in each framework.
            if isinstance(error, MissingSetting) or not (own.uncovered or other.uncovered):
                raise
            return None
        _refuse_answers(flags.answers, draft)
        return draft

    @cached_property
    def inferred(self) -> Port:
        """What names, shapes and order suggest, whether or not the registry knows better."""
        template = self._template
        return infer(
            self.source, template.model, self._view.flags, template.reinit, template.resize
        )

    def plan(self) -> Draft:
        """Raises if a question is open."""
        if self._by_registry:
            return self._by_registry
        port = self.inferred
        if questions := [*port.unpaired, *port.questions]:
            error = open_questions(questions, self._template.checkpoint.label, port.names)
            restored = self._view.restored
            for remark in restored.remarks if restored and port.unpaired else ():
                if remark.code is Code.MISSING_TENSORS:  # no flag brings those back
                    error = MappingError(remark.text, remark.remedy)
            raise error
        draft = self._assembled(port)
        unproved = set(port.by_order)
        by_order = {pair.source: pair.target for pair in port.pairs if pair.target in unproved}
        guesses = frozen(dict.fromkeys(port.by_order, BY_ORDER))
        draft.pairing = Pairing(frozen(Counter(port.bases.values())), frozen(by_order), guesses)
        if by_order:
            draft.remarks.append(_about_order(port))
        if directions := port.direction_questions:
            names = [question.targets[0] for question in directions]
            draft.remarks.append(about_directions(names, *by_pattern(directions, port.names)))
        if known := self.known_layouts:
            draft.remark(
                Code.UNPROVED,
                f"The models extend {known[0].variant} and {known[1].variant}, but were paired by "
                "inference, which sees less than the registry. Verify them at the forward level.",
            )
        return draft

    def _assembled(self, port: Port) -> Draft:
        template = self._template
        between = f"{self.source.convention.name} to {template.convention.name}"
        draft = Draft("template", f"inferred from {template.checkpoint.label}, {between}")
        assemble(port, self.source, template.convention, draft)
        conform(draft, template)
        return draft


def _about_order(port: Port) -> Remark:
    """Return the remark on the layers that only their order of declaration pairs."""
    count = plural(len(port.by_order), "layer")
    listing, asked = by_pattern(port.order_questions, port.names)
    return Remark(
        Code.PAIRED_BY_ORDER,
        f"Order alone pairs {count}, which would load in any order:\n{listing}",
        port.by_order,
        "Say which is which with --pair, or pass --source-model and --target-model to run both.",
        asked,
    )


def _source_model(view: SourceView, values: dict[str, Value]) -> Model:
    stored_by = view.convention or (view.named.pairs and view.named.pairs.source.name)
    stored_by = (
        stored_by or guess_convention(view.checkpoint, values, to_reference=False).convention
    )
    return Model(
        view.checkpoint,
        values,
        conventions.convention(stored_by or conventions.reference()),
        kinds=view.kinds,
    )


def fit_known_mapping(draft: Draft, template: Template, answers: Answers) -> None:
    """Fit to the template what a mapping file has planned."""
    _refuse_answers(answers, draft)
    conform(draft, template)


def _refuse_answers(answers: Answers, draft: Draft) -> None:
    """Where nothing is inferred, an answer to inference would be ignored in silence."""
    if given := [name for name in _ANSWERS if getattr(answers, name)]:
        raise UsageError(
            f"With --like, --{given[0]} answers a question of inference, but the mapping is known: "
            f"{draft.description}.",
            "Leave it out, or pass --mapping none to infer the mapping.",
        )


def plan_pairs(view: SourceView, file: PairFile, values: dict[str, Value]) -> Draft:
    """By a mapping file of pairs, as `mappings infer` writes them."""
    source = _source_model(view, values)
    if not conventions.alike(file.source.name, source.convention.name):
        raise MappingError(
            f"{file.label}: it maps from {file.source.name}, but the source is "
            f"{source.convention.name}'s.",
            "Infer a mapping for this source, or pass --source-convention.",
        )
    port = file.port(source)
    if source.convention.channels_last != file.target.channels_last:
        port.pairs = with_stated_images(port.pairs, source, view.flags)
    return assemble(port, source, file.target, Draft("file", file.label, file.target.name))
