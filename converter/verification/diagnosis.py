"""The likely cause of the first layer that diverges, where its tensors are as the plan says."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from ..common.lazy import Array, np
from ..live_models.layer_comparison import Compared, Comparer
from ..live_models.live_model import Run
from ..live_models.sketches import Sketch, side_by_side
from ..planning.plan import Plan
from ..tensors.tensor import Tensor


class Diagnosis:
    """Finds why a layer diverges, from the inputs that the layers of both models received."""

    def __init__(self, plan: Plan, comparer: Comparer) -> None:
        self._plan, self._comparer = plan, comparer

    def cause(
        self,
        first: Compared,
        before: list[Compared],
        runs: tuple[Run, Run],
        weights: Mapping[str, Tensor],
        mask: Array | None,
    ) -> str:
        """Return the likely cause for a diverging layer whose tensors are as planned."""
        source, target = runs
        if "NaN" in first.gap.problem:
            return "a NaN in the weights or the inputs"
        if swap := self._run_in_another_order(before, source):
            return swap
        between = (
            "a different activation or other operation in the models' code, not in the weights"
        )
        if first.pair is None:
            return f"after the last layer, {between}" if before else ""
        x, key = source.arrays.get(f"input {first.source_call}"), f"input {first.target_call}"
        if x is None or key not in target.arrays:
            return ""
        y = target.array(key)
        if self._comparer.gap(x, y, mask).excess > first.allowed:
            return self._swap(first, x, runs, mask) or (
                f"its input already differs: {between}, or the mapping pairs the wrong layers "
                "before it"
            )
        epsilons = (
            source.epsilons.get(first.pair.source.module),
            target.epsilons.get(first.pair.target.module),
        )
        if epsilons[0] and epsilons[1] and abs(epsilons[0] / epsilons[1] - 1) > 1e-3:
            return (
                f"a different epsilon in the models' code, not in the weights: {epsilons[0]:g} "
                f"against {epsilons[1]:g}"
            )
        if self._is_transposed(first, y, runs, weights, mask):
            return "its weight is transposed"
        return (
            "with the same input it computes something else: its tensors have the wrong roles or "
            "order, or its options differ"
        )

    def _run_in_another_order(self, before: list[Compared], source: Run) -> str:
        """Describe two alike layers that the target calls in the other order, or return ""."""
        if self._plan.known:  # two libraries may call siblings in any order
            return ""
        for earlier, later in pairwise(before):
            if not (earlier.pair and later.pair) or earlier.pair.kind != later.pair.kind:
                continue
            shapes = {
                source.arrays[f"layer {layer.source_call}"].shape for layer in (earlier, later)
            }
            if earlier.target_call > later.target_call and len(shapes) == 1:
                return (
                    f"two layers are swapped: the target runs {earlier.pair.target.module} and "
                    f"{later.pair.target.module} in the other order"
                )
        return ""

    def _swap(
        self, first: Compared, x: Array | Sketch, runs: tuple[Run, Run], mask: Array | None
    ) -> str:
        for call, name in enumerate(runs[1].calls):
            other = runs[1].array(key) if (key := f"input {call}") in runs[1].arrays else None
            if (
                first.pair
                and other is not None
                and other.size == x.size
                and self._comparer.gap(x, other, mask).excess <= first.allowed
            ):
                return (
                    f"two layers are swapped: the target gives its input to {name}, not to "
                    f"{first.pair.target.module}"
                )
        return ""

    def _is_transposed(
        self,
        first: Compared,
        x: Array,
        runs: tuple[Run, Run],
        weights: Mapping[str, Tensor],
        mask: Array | None,
    ) -> bool:
        """Return whether the outputs differ by just what turning a square weight would change."""
        a, b = (
            runs[0].arrays[f"layer {first.source_call}"],
            runs[1].array(f"layer {first.target_call}"),
        )
        for tensor in (
            weights[name] for name in (first.pair.tensors if first.pair else ()) if name in weights
        ):
            if len(tensor.shape) != 2 or len(set(tensor.shape)) != 1 or a.shape != b.shape:
                continue
            matrix = tensor.numpy().astype("f8")
            twist: Any = matrix - matrix.T
            if x.dtype.kind == "f" and x.shape != a.shape:
                continue
            expected = x @ twist if x.dtype.kind == "f" else twist[x]
            if expected.shape != a.shape:
                continue
            found = np.abs(np.subtract(*side_by_side(a, b, mask)))
            wanted = np.abs(side_by_side(a, expected, mask)[1])
            if np.allclose(found, wanted, atol=1e-3 * found.max()):
                return True
        return False
