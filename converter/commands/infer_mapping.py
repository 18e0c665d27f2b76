"""`mappings infer`: the pairs that `--like` would use, as a mapping file."""

from ..common.remarks import Code, Remark
from ..options import Options
from ..planning.request import Target
from ..planning.source_view import SourceView
from ..porting.by_names.pair_entries import BY_ORDER, pairs_text
from ..porting.by_names.port import infer_pairs
from ..reports.mappings import Inferred
from .check_requests import check_request
from .learn_mapping import learn
from .prepare import has_both_models, open_inputs
from .requests import planning_request


def infer(src: str, options: Options) -> Inferred:
    """Infer the pairs of layers, even where the registry knows both models."""
    if has_both_models(options):
        return learn(src, options)
    check_request(options)
    inputs = open_inputs(src, options)
    view = SourceView(inputs, Target(None), planning_request(options))
    assert view.template is not None
    inference = infer_pairs(view)
    doubts = [
        *inference.unpaired,
        *inference.questions,
        *inference.order_questions,
        *inference.direction_questions,
    ]
    remarks = []
    if doubts:
        text = f"Open questions: {len(doubts)}. See the `doubt` lines."
        remarks.append(Remark(Code.OPEN_QUESTIONS, text, [doubt.subject for doubt in doubts]))
    if known := view.known_layouts:
        text = (
            f"The registry maps {known[0].variant} to {known[1].variant}, and knows what names "
            "cannot show. `convert --like` uses it."
        )
        remarks.append(Remark(Code.UNPROVED, text))
    report = Inferred(
        mapping=pairs_text(inference, view.layered_model, view.template.model),
        pairs=[
            {"from": p.source, "to": p.target, "kind": p.kind, "basis": inference.bases[p.target]}
            for p in inference.pairs
        ],
        doubts=[
            {"subject": q.subject, "question": q.text, "answers": list(q.answers)} for q in doubts
        ],
        unproved=dict.fromkeys(inference.by_order, BY_ORDER),
    )
    report.add_remarks(remarks)
    report.reads = inputs.source.checkpoint.reads
    return report
