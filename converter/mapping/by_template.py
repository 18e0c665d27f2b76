"""Plans towards a template: by inference, or by a file of pairs that inference once wrote."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from ..core.errors import MappingError
from ..core.report import Report
from ..core.text import plural
from . import conventions
from .flags import Flags
from .inference.assembly import assemble
from .inference.inferring import infer
from .inference.model import Model
from .inference.pair_file import PairFile, written
from .inference.pairs import Port
from .inference.questions import open_questions
from .plan import Plan
from .template import Template

# Settles a port's questions by running both models. It is given a way to plan any variant of it.
Referee: TypeAlias = Callable[[Port, Callable[[Port], Plan]], Port]


def _planner(source: Model, template: Template) -> Callable[[Port], Plan]:
    between = f"{source.convention.name} to {template.convention.name}"

    def plan_of(port: Port) -> Plan:
        plan = Plan("template", f"inferred from {template.checkpoint.label}, {between}", None)
        assemble(port, source, template.convention, plan)
        template.conform(plan)
        return plan

    return plan_of


def _port(source: Model, template: Template, flags: Flags, referee: Referee | None) -> Port:
    port = infer(source, template.model, flags, template.reinit)
    return referee(port, _planner(source, template)) if referee and not port.unpaired else port


def plan_pairs(file: PairFile, source: Model) -> Plan:
    if not conventions.alike(file.source.name, source.convention.name):
        raise MappingError(
            f"{file.label}: it maps from {file.source.name}, but the source is "
            f"{source.convention.name}'s.",
            "Infer a mapping for this source, or pass --source-convention.",
        )
    return assemble(
        file.port(source), source, file.target, Plan("file", file.label, file.target.name)
    )


class Inferred(Report):
    def lines(self) -> list[str]:
        return list(self["mapping"].splitlines())


def describe_port(
    source: Model, template: Template, flags: Flags, referee: Referee | None
) -> Inferred:
    port = _port(source, template, flags, referee)
    doubts = [*port.unpaired, *port.questions]
    return Inferred(
        mapping=written(port, source, template.model),
        pairs=[
            {"from": p.source, "to": p.target, "kind": p.kind, "basis": port.bases[p.target]}
            for p in port.pairs
        ],
        doubts=[
            {"subject": q.subject, "question": q.text, "answers": list(q.answers)} for q in doubts
        ],
        warnings=[f"{plural(len(doubts), 'question')} remain: see the `doubt` lines."]
        * bool(doubts),
    )


def plan_by_inference(
    source: Model, template: Template, flags: Flags, referee: Referee | None
) -> Plan:
    port = _port(source, template, flags, referee)
    if port.unpaired or port.questions:
        raise open_questions([*port.unpaired, *port.questions], template.checkpoint.label)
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
