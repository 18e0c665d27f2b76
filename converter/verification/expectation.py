"""What DST ought to hold, set beside what it does hold."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..checkpoint.views import bfloat16
from ..checkpoint.weights import Weights
from ..planning.plan import Plan
from ..tensors.operations import Tie
from ..tensors.tensor import Tensor


class Expectation(NamedTuple):
    """A plan, and the tensors that are to be checked against it."""

    plan: Plan
    actual: Mapping[str, Tensor]  # DST's tensors, under the plan's spelling of their names
    spare: frozenset[str]  # what DST may hold or lack without harm
    unplanned: Sequence[str] = ()  # why the layouts that DST may have could not be planned

    @property
    def misses(self) -> set[str]:
        """The names that only one side has."""
        return (self.plan.outputs.keys() ^ self.actual.keys()) - self.spare


def tensors_in(result: Weights) -> Mapping[str, Tensor]:
    """Return DST's tensors, in the dtypes that its framework means."""
    checkpoint = result.checkpoint
    stored_by = checkpoint.convention or checkpoint.usual_convention
    return bfloat16.restored_tensors(result.readable(), stored_by)


def expect(plan: Plan, result: Weights, actual: Mapping[str, Tensor]) -> Expectation:
    """Return what DST must hold. It may keep dropped tensors, and lack defaults and ties."""
    spare = {*result.checkpoint.training_state, *plan.parity.second_names}
    spare |= plan.losses.dropped.keys() - plan.losses.by_user - plan.outputs.keys()
    is_tied = plan.known is not None and plan.known.settings().get("tied")
    held = {value.tensor.identity for name, value in plan.outputs.items() if name in actual}
    for name, value in plan.outputs.items():
        if value.is_default or value.has(Tie) or (is_tied and value.tensor.identity in held):
            spare.add(name)
    return Expectation(plan, actual, frozenset(spare))
