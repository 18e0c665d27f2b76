"""Takes the source's gradients, and the changes of its variables, through a plan."""

from collections.abc import Mapping
from typing import NamedTuple

from ...common.lazy import Array, np
from ...live_models.training_runs import GRADIENT, Measured, stored_name
from ...planning.plan import Plan
from ...tensors.operations import Add, FoldBias, Multiply, Retype, Shift, Summand
from ...tensors.tensor import InMemory, Tensor
from ...tensors.values import Value


class NotCarried(Exception):
    """The target's tensor is computed from the source's, in a way that training does not keep."""


class Expected(NamedTuple):
    """What the source's run says of one of the target's tensors."""

    values: Array  # NaN where it says nothing
    names: list[str]  # of the source's tensors that have a part in it
    noise: float  # as a share of its size


class Carrier:
    """Carries one kind of tensor, such as the gradients."""

    def __init__(self, plan: Plan, tensors: Mapping[str, Measured], kind: str) -> None:
        self._own = {stored_name(value): value for value in plan.parity.source_values.values()}
        self.kind = kind
        self.measured = {
            key.removeprefix(f"{kind} "): tensor
            for key, tensor in tensors.items()
            if key.startswith(f"{kind} ")
        }

    def expected(self, value: Value) -> Expected | None:
        """Return None if the source has nothing of this kind for it. May raise NotCarried."""
        names = [name for name in self._names_in(value) if name in self.measured]
        if not names:
            return None
        parts = [self.measured[name] for name in names]
        noise = max(part.noise for part in parts) / (max(part.size for part in parts) or 1)
        return Expected(self._carried(value).numpy(), names, noise)

    def _names_in(self, value: Value) -> list[str]:
        if self._is_a_variable(value):
            return [stored_name(value)]
        return [name for inner in value.inputs for name in self._names_in(inner)]

    def _is_a_variable(self, value: Value) -> bool:
        own = self._own.get(stored_name(value))
        return bool(own and (own.history, own.tensor.shape) == (value.history, value.tensor.shape))

    def _carried(self, value: Value) -> Tensor:
        operation, shape, is_gradient = value.operation, value.tensor.shape, self.kind == GRADIENT
        if self._is_a_variable(value) and stored_name(value) in self.measured:
            return InMemory(self.measured[stored_name(value)].whole(shape).astype("f4"))
        if self._is_a_variable(value) or not value.inputs:
            return InMemory(np.full(shape, np.nan if is_gradient else 0, "f4"))
        inputs = [self._carried(inner) for inner in value.inputs]
        # Each term of a sum has the gradient of the whole.
        if isinstance(operation, (Retype, Shift, *((Add, Summand) if is_gradient else ()))):
            return inputs[0]
        if isinstance(operation, Multiply):
            return (operation.inverse() if is_gradient else operation).apply(*inputs)
        if operation.only_moves or isinstance(operation, (Add, FoldBias)):
            return operation.apply(*inputs)
        raise NotCarried(str(operation))
