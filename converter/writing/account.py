"""What a conversion has to tell its user. The plan starts it, and writing adds to it."""

from __future__ import annotations

from ..checkpoint.weights import Weights
from ..common.remarks import Remark
from ..planning.plan import Plan


class Account:
    """A plan is frozen, so what only writing finds out is collected here."""

    def __init__(self, plan: Plan, source: Weights) -> None:
        self.remarks: list[Remark] = list(plan.remarks)
        self.dropped = {**plan.losses.dropped, **source.selection.others}
