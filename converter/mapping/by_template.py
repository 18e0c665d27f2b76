"""Plans towards a template: by the registry, by inference, or by a file of pairs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeAlias

from ..core.errors import MappingError, UsageError
from ..core.options import Options
from ..core.report import Report
from ..core.tensor import Tensor
from ..core.text import plural
from . import completeness, conventions
from .by_registry import ByRegistry
from .flags import Flags
from .inference.assembly import assemble
from .inference.details import with_stated_images
from .inference.inferring import infer
from .inference.model import Model
from .inference.pair_file import PairFile, written
from .inference.pairs import Port
from .inference.questions import open_questions
from .plan import Plan, Value
from .recognition import Match
from .settings import MissingSetting
from .subject import Subject, identify
from .template import Template

# Settles a port's questions by running both models. It is given a way to plan any variant of it.
Referee: TypeAlias = Callable[[Port, Callable[[Port], Plan]], Port]
_ANSWERS = ("keep", "transpose", "pair", "fused", "unflatten")


def _planner(source: Model, template: Template) -> Callable[[Port], Plan]:
    between = f"{source.convention.name} to {template.convention.name}"

    def plan_of(port: Port) -> Plan:
        plan = Plan("template", f"inferred from {template.checkpoint.label}, {between}", None)
        assemble(port, source, template.convention, plan)
        template.conform(plan)
        return plan

    return plan_of


def _port(source: Model, template: Template, flags: Flags, referee: Referee | None) -> Port:
    port = infer(source, template.model, flags, template.reinit, template.resize)
    return referee(port, _planner(source, template)) if referee and not port.unpaired else port


def _model(subject: Subject, values: dict[str, Value]) -> Model:
    source = subject.source or (subject.pairs and subject.pairs.source.name)
    source = source or subject.likely_convention(values, "paddle")[0] or "torch"
    return Model(subject.checkpoint, values, conventions.convention(source))


def _known_layouts(
    subject: Subject, template: Template, values: dict[str, Value]
) -> tuple[Match, Match] | None:
    """Two layouts of one architecture, if that is what the source and the template are."""
    if subject.options.mapping == "none" or not (ours := subject.recognise(values, True)[0]):
        return None
    options = Options(mapping=subject.options.mapping, set=subject.options.set)
    found = [
        (own, other)
        for other in identify(template.checkpoint, template.tensors, options)
        for own in ours
        if own.variant.architecture.name == other.variant.architecture.name
    ]
    found.sort(key=lambda pair: pair[0].variant.head != pair[1].variant.head)
    return found[0] if found and str(found[0][0].variant) != str(found[0][1].variant) else None


def refuse_answers(options: Options, plan: Plan) -> None:
    if flag := next((name for name in _ANSWERS if getattr(options, name)), None):
        raise UsageError(
            f"With --like, --{flag} answers a question of inference, but the mapping is known: "
            f"{plan.description}.",
            "Leave it out, or pass --mapping none to infer the mapping.",
        )


def plan_like(subject: Subject, template: Template, values: dict[str, Value]) -> Plan:
    if known := _known_layouts(subject, template, values):
        own, other = known
        completeness.require_all_blocks([own], subject.flags)
        if own.variant.head != other.variant.head:
            subject.flags.settings.setdefault("head", "base")
        try:
            plan = ByRegistry(own, other.variant.layout, subject.flags, False).plan(True)
            template.conform(plan, other)
            refuse_answers(subject.options, plan)
            return plan
        except MappingError as error:
            # A model with layers of its own may have named them differently in each framework.
            if isinstance(error, MissingSetting) or not (own.uncovered or other.uncovered):
                raise
    plan = _inferred(_model(subject, values), template, subject.flags, subject.target.referee)
    if known:
        plan.warnings.append(
            f"The models extend {known[0].variant} and {known[1].variant}, but were paired by "
            "inference, which sees less than the registry. Verify them at the forward level."
        )
    return plan


def plan_pairs(subject: Subject, file: PairFile, values: dict[str, Value]) -> Plan:
    source = _model(subject, values)
    if not conventions.alike(file.source.name, source.convention.name):
        raise MappingError(
            f"{file.label}: it maps from {file.source.name}, but the source is "
            f"{source.convention.name}'s.",
            "Infer a mapping for this source, or pass --source-convention.",
        )
    port = file.port(source)
    if source.convention.channels_last != file.target.channels_last:
        port.pairs = with_stated_images(port.pairs, source, subject.flags)
    return assemble(port, source, file.target, Plan("file", file.label, file.target.name))


class Inferred(Report):
    def lines(self) -> list[str]:
        return list(self["mapping"].splitlines())


def describe_port(subject: Subject, template: Template, tensors: Mapping[str, Tensor]) -> Inferred:
    values = subject.prepare(tensors, None)[1]
    source = _model(subject, values)
    port = _port(source, template, subject.flags, subject.target.referee)
    doubts = [*port.unpaired, *port.questions]
    warnings = [f"Open questions: {len(doubts)}. See the `doubt` lines."] if doubts else []
    if known := _known_layouts(subject, template, values):
        warnings.append(
            f"The registry maps {known[0].variant} to {known[1].variant}, and knows what names "
            "cannot show. `convert --like` uses it."
        )
    return Inferred(
        mapping=written(port, source, template.model),
        pairs=[
            {"from": p.source, "to": p.target, "kind": p.kind, "basis": port.bases[p.target]}
            for p in port.pairs
        ],
        doubts=[
            {"subject": q.subject, "question": q.text, "answers": list(q.answers)} for q in doubts
        ],
        warnings=warnings,
    )


def _inferred(source: Model, template: Template, flags: Flags, referee: Referee | None) -> Plan:
    port = _port(source, template, flags, referee)
    if port.unpaired or port.questions:
        raise open_questions(
            [*port.unpaired, *port.questions], template.checkpoint.label, port.names
        )
    plan = _planner(source, template)(port)
    plan.evidence = dict(Counter(port.bases.values()))
    by_order = set(port.by_order)
    plan.by_order = {pair.source: pair.target for pair in port.pairs if pair.target in by_order}
    if plan.by_order:
        shown = ", ".join(
            f"{source} to {target}" for source, target in list(plan.by_order.items())[:4]
        )
        plan.notes.append(
            f"Order alone paired {plural(len(by_order), 'layer')} "
            f"({shown}{', ...' * (len(by_order) > 4)}). "
            "Only forward verification proves them: add --verify, --source-model and "
            "--target-model."
        )
    return plan
