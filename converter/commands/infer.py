"""`mappings infer`: the pairs that `--like` would use, as a mapping file."""

from __future__ import annotations

from ..common.remarks import Code, Remark
from ..options import Options
from ..planning.by_template.pair_file import BY_ORDER, written
from ..planning.request import Target
from ..planning.source_view import view_of
from ..planning.template_planner import TemplatePlanner
from ..reports.mappings import Inferred
from .check_requests import check_request
from .learn import learn
from .prepare import has_both_models, open_inputs
from .requests import planning_request


def infer(src: str, options: Options) -> Inferred:
    """It infers even where the registry knows better, and says so."""
    if has_both_models(options):
        return learn(src, options)
    check_request(options)
    inputs = open_inputs(src, options)
    view = view_of(inputs, Target(None), planning_request(options))
    assert view.template is not None
    planner = TemplatePlanner(view, view.template, view.prepare(None)[1])
    port = planner.inferred
    doubts = [*port.unpaired, *port.questions, *port.order_questions, *port.direction_questions]
    remarks = []
    if doubts:
        text = f"Open questions: {len(doubts)}. See the `doubt` lines."
        remarks.append(Remark(Code.OPEN_QUESTIONS, text, [doubt.subject for doubt in doubts]))
    if known := planner.known_layouts:
        text = (
            f"The registry maps {known[0].variant} to {known[1].variant}, and knows what names "
            "cannot show. `convert --like` uses it."
        )
        remarks.append(Remark(Code.UNPROVED, text))
    report = Inferred(
        mapping=written(port, planner.source, view.template.model),
        pairs=[
            {"from": p.source, "to": p.target, "kind": p.kind, "basis": port.bases[p.target]}
            for p in port.pairs
        ],
        doubts=[
            {"subject": q.subject, "question": q.text, "answers": list(q.answers)} for q in doubts
        ],
        unproved=dict.fromkeys(port.by_order, BY_ORDER),
    )
    report.add_remarks(remarks)
    report.reads = inputs.source.checkpoint.reads
    return report
