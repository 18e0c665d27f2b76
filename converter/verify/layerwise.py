"""Compares two runs layer by layer, and explains the first layer that diverges."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from ..core import boxes
from ..core.errors import MappingError
from ..core.lazy import Array, np
from ..core.tensor import InMemory, Tensor
from ..mapping.plan import LayerPair, Plan, Probe
from .models import Run

OUTPUT = "(output)"
_STEPS = dict.fromkeys(("lstm", "gru", "rnn"), 32)  # as deep as a short sequence is long


class Tolerance(NamedTuple):
    rtol: float
    atol: float  # as a share of the layer's largest value
    grows: bool  # with the layers run so far, a little faster than rounding noise does

    def widening(self, depth: int) -> float:
        return float(max(depth, 1) ** 0.75) if self.grows else 1.0


class Gap(NamedTuple):
    """How far one layer's two outputs lie apart."""

    error: float  # the largest difference, as a share of the layer's largest value
    absolute: float
    excess: float  # above 1, the tolerance is broken
    problem: str = ""


class Compared(NamedTuple):
    name: str
    pair: LayerPair | None
    source_call: int
    target_call: int
    gap: Gap
    allowed: float = 1.0  # the excess that its depth explains

    @property
    def diverges(self) -> bool:
        return self.gap.excess > self.allowed


class Comparer:
    def __init__(self, plan: Plan, tolerance: Tolerance, moves_channels: bool) -> None:
        self._plan, self.tolerance, self._moves_channels = plan, tolerance, moves_channels

    def _arrangements(self, a: Array, b: Array) -> Iterator[Array]:
        """`b` laid out as `a` may be: libraries differ in channel order and in unit axes."""
        moved = [b]
        if b.ndim > 2 and self._moves_channels:
            moved += [np.moveaxis(b, -1, 1), np.moveaxis(b, 1, -1)]
        if b.ndim == 3:
            moved.append(b.swapaxes(0, 1))  # time first
        yield from (m for m in moved if m.shape == a.shape)
        if a.size == b.size and a.shape != b.shape:
            yield b.reshape(a.shape)  # heads kept apart, or a flattened batch

    def gap(self, a: Array, b: Array, mask: Array | None) -> Gap:
        if not a.size or not b.size:
            return Gap(np.inf, np.inf, np.inf, "it is empty")
        if (
            a.size != b.size
            and a.shape[-2:] == b.shape[-2:]
            and min(a.size, b.size) == np.prod(a.shape[-2:])
        ):
            a, b = np.broadcast_arrays(a, b)  # positions, computed once or for each row
        gaps = [self._gap(a, arranged, mask) for arranged in self._arrangements(a, b)]
        shapes = (
            f"it is {boxes.show(a.shape)} in the source and {boxes.show(b.shape)} in the target"
        )
        return min(gaps, key=lambda gap: gap.excess, default=Gap(np.inf, np.inf, np.inf, shapes))

    def _gap(self, a: Array, b: Array, mask: Array | None) -> Gap:
        if mask is not None and a.shape[:2] == mask.shape:
            a, b = a[mask], b[mask]  # what a model computes at padding is its own affair
        a, b = a.astype("f8"), b.astype("f8")
        for side, values in (("source", a), ("target", b)):
            if not np.isfinite(values).all():
                return Gap(np.inf, np.inf, np.inf, f"the {side}'s holds NaN or infinity")
        size, difference = np.abs(a), np.abs(a - b)
        scale = max(float(size.max()), 1e-30)
        allowed = np.maximum(self.tolerance.atol * scale + self.tolerance.rtol * size, 1e-300)
        return Gap(
            float(difference.max()) / scale,
            float(difference.max()),
            float((difference / allowed).max()),
        )

    def _part(self, values: Array, probe: Probe) -> Array:
        """One layer's share of a fused module's output."""
        if probe.parts == 1:
            return values
        rows = InMemory(np.moveaxis(values, -1, 0))
        return np.moveaxis(
            probe.recipe.split(rows, probe.parts, self._plan.settings)[probe.part].numpy(), 0, -1
        )

    def compare(
        self, source: Run, target: Run, mask: Array | None, outputs_must_pair: bool
    ) -> list[Compared]:
        """In the order that the source ran them, with the model's outputs last."""
        calls = [_calls_by_name(run) for run in (source, target)]
        found = []
        for pair in self._plan.layers:
            ours, theirs = (
                calls[0].get(pair.source.module, []),
                calls[1].get(pair.target.module, []),
            )
            # A tied embedding may be called again as the output layer.
            for a, b in (
                zip(ours, theirs) if len(ours) == len(theirs) else zip(ours[:1], theirs[:1])
            ):
                try:
                    first = self._part(source.arrays[f"layer {a}"], pair.source)
                    second = self._part(target.arrays[f"layer {b}"], pair.target)
                except (KeyError, ValueError, MappingError):
                    continue
                gap = self.gap(first, second, mask)
                # A Keras recurrent layer may give its last step alone.
                must_fit = not self._plan.target and pair.kind not in _STEPS
                if first.size == second.size or not gap.problem or must_fit:
                    found.append(Compared(pair.source.module, pair, a, b, gap))
        found.sort(key=lambda compared: compared.source_call)
        depths = [0, *accumulate(_STEPS.get(c.pair.kind if c.pair else "", 1) for c in found)]
        found = [c._replace(allowed=self.tolerance.widening(d)) for c, d in zip(found, depths[1:])]
        allowed = self.tolerance.widening(max(depths[-1], len(self._plan.layers)))
        if not min(source.outputs, target.outputs) or (
            outputs_must_pair and source.outputs != target.outputs
        ):
            problem = f"the source gives {source.outputs} tensors and the target {target.outputs}"
            return [*found, Compared(OUTPUT, None, 0, 0, Gap(np.inf, np.inf, np.inf, problem))]
        for at in range(min(source.outputs, target.outputs)):
            gap = self.gap(source.arrays[f"output {at}"], target.arrays[f"output {at}"], mask)
            found.append(
                Compared(OUTPUT if not at else f"(output {at + 1})", None, at, at, gap, allowed)
            )
        return found

    def cause(
        self,
        first: Compared,
        before: list[Compared],
        runs: tuple[Run, Run],
        weights: Mapping[str, Tensor],
        mask: Array | None,
    ) -> str:
        """For a layer whose tensors are what the mapping asks for. The runs hold layers' inputs."""
        source, target = runs
        if "NaN" in first.gap.problem:
            return "a NaN in the weights or the inputs"
        for earlier, later in pairwise(before):
            if (
                earlier.pair
                and later.pair
                and earlier.target_call > later.target_call
                and earlier.pair.kind == later.pair.kind
            ):
                shapes = [source.arrays[f"layer {c.source_call}"].shape for c in (earlier, later)]
                if shapes[0] == shapes[1] and not self._plan.target:
                    return (
                        f"two layers are swapped: the target runs {earlier.pair.target.module} and "
                        f"{later.pair.target.module} in the other order"
                    )
        between = (
            "a different activation or other operation in the models' code, not in the weights"
        )
        if first.pair is None:
            return f"after the last layer, {between}" if before else ""
        x, y = (
            source.arrays.get(f"input {first.source_call}"),
            target.arrays.get(f"input {first.target_call}"),
        )
        if x is None or y is None:
            return ""
        if self.gap(x, y, mask).excess > first.allowed:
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
        if self._is_transposed(first, x, runs, weights):
            return "its weight is transposed"
        return (
            "with the same input it computes something else: its tensors have the wrong roles or "
            "order, or its options differ"
        )

    def _swap(self, first: Compared, x: Array, runs: tuple[Run, Run], mask: Array | None) -> str:
        for call, name in enumerate(runs[1].calls):
            other = runs[1].arrays.get(f"input {call}")
            if (
                first.pair
                and other is not None
                and other.size == x.size
                and self.gap(x, other, mask).excess <= first.allowed
            ):
                return (
                    f"two layers are swapped: the target gives its input to {name}, not to "
                    f"{first.pair.target.module}"
                )
        return ""

    def _is_transposed(
        self, first: Compared, x: Array, runs: tuple[Run, Run], weights: Mapping[str, Tensor]
    ) -> bool:
        a, b = (
            runs[0].arrays[f"layer {first.source_call}"],
            runs[1].arrays[f"layer {first.target_call}"],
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
            if expected.shape == a.shape and np.allclose(
                np.abs(a - b), np.abs(expected), atol=1e-3 * np.abs(a - b).max()
            ):
                return True
        return False


def _calls_by_name(run: Run) -> dict[str, list[int]]:
    calls: dict[str, list[int]] = {}
    for number, name in enumerate(run.calls):
        calls.setdefault(name, []).append(number)
    return calls
