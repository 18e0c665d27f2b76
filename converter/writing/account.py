"""What a conversion has to tell its user. The plan starts it, and writing adds to it."""

from ..checkpoint.weights import Weights
from ..common.remarks import Remark
from ..planning.plan import Plan


class Account:
    """The remarks and the dropped tensors of a plan, with those that writing adds."""

    def __init__(self, plan: Plan, source: Weights) -> None:
        self.remarks: list[Remark] = list(plan.remarks)
        self.dropped = {**plan.losses.dropped, **source.selection.others}
