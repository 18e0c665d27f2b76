"""Compares two runs layer by layer."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ..common.errors import MappingError
from ..common.lazy import Array, np
from ..planning.plan import LayerPair, Plan, Probe
from ..registry.settings import Settings
from ..tensors import boxes
from ..tensors.tensor import InMemory
from .live_model import Run

OUTPUT = "(output)"
_STEPS = dict.fromkeys(("lstm", "gru", "rnn"), 32)  # as deep as a short sequence is long


class Tolerance(NamedTuple):
    """How far two layers' outputs may lie apart."""

    rtol: float
    atol: float  # as a share of the layer's largest value
    grows: bool  # with the layers run so far, a little faster than rounding noise does

    def widening(self, depth: int) -> float:
        """By what factor it is wider after so many layers."""
        return float(max(depth, 1) ** 0.75) if self.grows else 1.0


class Gap(NamedTuple):
    """How far one layer's two outputs lie apart."""

    error: float  # the largest difference, as a share of the layer's largest value
    absolute: float
    excess: float  # above 1, the tolerance is broken
    problem: str = ""


class Compared(NamedTuple):
    """One call of one layer in both models. With no pair, it is an output of the model."""

    name: str
    pair: LayerPair | None
    source_call: int
    target_call: int
    gap: Gap
    allowed: float = 1.0  # the excess that its depth explains

    @property
    def diverges(self) -> bool:
        """Whether the gap is more than its depth explains."""
        return self.gap.excess > self.allowed


class Comparer:
    """Compares the layers that a plan pairs."""

    def __init__(self, plan: Plan, tolerance: Tolerance, moves_channels: bool) -> None:
        self._plan, self.tolerance, self._moves_channels = plan, tolerance, moves_channels
        self._settings = plan.known.settings() if plan.known else Settings()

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
        """The smallest gap over the ways in which `b` may be laid out."""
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
        split = probe.recipe.join_into(rows, probe.parts, self._settings).inverse(probe.part)
        part: Array = np.moveaxis(split.apply(rows).numpy(), 0, -1)
        return part

    def compare(
        self, source: Run, target: Run, mask: Array | None, outputs_must_pair: bool
    ) -> list[Compared]:
        """In the order that the source ran them, with the model's outputs last."""
        calls = [_calls_by_name(run) for run in (source, target)]
        found = []
        for pair in self._plan.parity.layers:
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
                must_fit = not self._plan.known and pair.kind not in _STEPS
                if first.size == second.size or not gap.problem or must_fit:
                    found.append(Compared(pair.source.module, pair, a, b, gap))
        found.sort(key=lambda compared: compared.source_call)
        depths = [0, *accumulate(_STEPS.get(c.pair.kind if c.pair else "", 1) for c in found)]
        found = [c._replace(allowed=self.tolerance.widening(d)) for c, d in zip(found, depths[1:])]
        allowed = self.tolerance.widening(max(depths[-1], len(self._plan.parity.layers)))
        stated = self._plan.parity.outputs
        pairs = stated or [(at, at) for at in range(min(source.outputs, target.outputs))]
        is_uneven = outputs_must_pair and not stated and source.outputs != target.outputs
        if (
            not pairs
            or is_uneven
            or any(a >= source.outputs or b >= target.outputs for a, b in pairs)
        ):
            problem = f"the source gives {source.outputs} tensors and the target {target.outputs}"
            return [*found, Compared(OUTPUT, None, 0, 0, Gap(np.inf, np.inf, np.inf, problem))]
        for at, other in pairs:
            gap = self.gap(source.arrays[f"output {at}"], target.arrays[f"output {other}"], mask)
            found.append(
                Compared(OUTPUT if not at else f"(output {at + 1})", None, at, other, gap, allowed)
            )
        return found


def _calls_by_name(run: Run) -> dict[str, list[int]]:
    calls: dict[str, list[int]] = {}
    for number, name in enumerate(run.calls):
        calls.setdefault(name, []).append(number)
    return calls
