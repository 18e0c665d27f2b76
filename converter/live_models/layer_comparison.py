"""Compares two runs layer by layer."""

from collections.abc import Iterator
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

from ..common.errors import MappingError
from ..common.lazy import Array, np
from ..planning.plan import LayerPair, Plan, Probe
from ..registry.settings import Settings
from ..tensors import boxes
from ..tensors.tensor import InMemory
from .live_model import Run
from .output_pairs import Pairs, label_of
from .sketches import Sketch, side_by_side

_STEPS = dict.fromkeys(("lstm", "gru", "rnn"), 32)  # as deep as a short sequence is long
_EXACT_ANGLES = 1024  # past so many tokens, the rounding of a rotary angle outgrows other noise


class Tolerance(NamedTuple):
    """How far two layers' outputs may lie apart."""

    rtol: float
    atol: float  # as a share of the layer's largest value
    grows: bool  # with the layers run so far, a little faster than rounding noise does
    on_average: bool = False  # a layer's root mean square is held to `rtol`, and no single value

    def widening(self, depth: int, length: int = 0) -> float:
        """By what factor it is wider after so many layers, for a sequence of so many tokens."""
        return float(max(depth, 1) ** 0.75 * max(1, length / _EXACT_ANGLES)) if self.grows else 1.0


class Gap(NamedTuple):
    """How far one layer's two outputs lie apart."""

    error: float  # the largest difference, as a share of the layer's largest value; or on average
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

    def __init__(
        self,
        plan: Plan,
        tolerance: Tolerance,
        moves_channels: bool,
        heads_differ: bool = False,
        keeps_output_order: bool = False,
    ) -> None:
        self._plan, self.tolerance, self._moves_channels = plan, tolerance, moves_channels
        self.heads_differ = heads_differ  # then outputs of two sizes are two different things
        self._keeps_output_order = keeps_output_order  # outputs are compared only as they lie
        self._settings = plan.known.settings() if plan.known else Settings()

    def _arrangements(self, a: Array | Sketch, b: Array) -> Iterator[Array]:
        """`b` laid out as `a` may be: libraries differ in channel order and in unit axes."""
        moved = [b]
        if b.ndim > 2 and self._moves_channels:
            moved += [np.moveaxis(b, -1, 1), np.moveaxis(b, 1, -1)]
        if b.ndim == 3:
            moved.append(b.swapaxes(0, 1))  # time first
        yield from (m for m in moved if m.shape == a.shape)
        if a.size == b.size and a.shape != b.shape:
            yield b.reshape(a.shape)  # heads kept apart, or a flattened batch

    def gap(self, a: Array | Sketch, b: Array, mask: Array | None) -> Gap:
        """The smallest gap over the ways in which `b` may be laid out."""
        if not a.size or not b.size:
            return Gap(np.inf, np.inf, np.inf, "it is empty")
        if (
            a.size != b.size
            and a.shape[-2:] == b.shape[-2:]
            and min(a.size, b.size) == prod(a.shape[-2:])
        ):
            a, b = _for_each_row(a, b)
        gaps = [self._gap(a, arranged, mask) for arranged in self._arrangements(a, b)]
        return min(gaps, key=lambda gap: gap.excess, default=_of_shapes(a, b))

    def _output_gap(self, a: Array | Sketch, b: Array, mask: Array | None) -> Gap:
        if not self._keeps_output_order:
            return self.gap(a, b, mask)
        return self._gap(a, b, mask) if a.shape == b.shape else _of_shapes(a, b)

    def as_the_target_holds(self, values: Array, a: Array | Sketch, b: Array) -> Array:
        """Return an array that lies as the source's `a` does, laid out as the target's `b` is."""
        places = self._arrangements(a, np.arange(b.size).reshape(b.shape))
        best = min(places, key=lambda at: self._gap(a, b.ravel()[at], None).excess)
        moved = np.empty(b.size, values.dtype)
        moved[best] = values
        return moved.reshape(b.shape)

    def _gap(self, source: Array | Sketch, target: Array, mask: Array | None) -> Gap:
        a, b = side_by_side(source, target, mask)
        for side, values in (("source", a), ("target", b)):
            if not np.isfinite(values).all():
                return Gap(np.inf, np.inf, np.inf, f"the {side}'s holds NaN or infinity")
        size, difference = np.abs(a), np.abs(a - b)
        if self.tolerance.on_average:
            error = float(np.linalg.norm(difference) / max(float(np.linalg.norm(a)), 1e-30))
            return Gap(error, float(difference.max()), error / self.tolerance.rtol)
        scale = max(float((source.peaks if isinstance(source, Sketch) else size).max()), 1e-30)
        allowed = np.maximum(self.tolerance.atol * scale + self.tolerance.rtol * size, 1e-300)
        return Gap(
            float(difference.max()) / scale,
            float(difference.max()),
            float((difference / allowed).max()),
        )

    def _part(self, values: Any, probe: Probe) -> Any:
        """One layer's share of a fused module's output, which is an array or a sketch."""
        if probe.parts == 1:
            return values
        numbers = InMemory(np.arange(values.shape[-1]))
        split = probe.recipe.join_into(numbers, probe.parts, self._settings).inverse(probe.part)
        part = split.apply(numbers).numpy()
        return values.columns(part) if isinstance(values, Sketch) else values[..., part]

    def _nearest_first(self, source: Run, calls: list[int], made: Any) -> list[int]:
        """A port may leave out the calls of a layer whose results the source never uses."""

        def excess(call: int) -> float:
            own = source.arrays.get(f"layer {call}")
            is_alike = own is not None and made is not None and own.shape == made.shape
            return self.gap(own, made, None).excess if own is not None and is_alike else np.inf

        return sorted(calls, key=excess)

    def compare(
        self, source: Run, target: Run, mask: Array | None, outputs: Pairs, length: int = 0
    ) -> list[Compared]:
        """In the order that the source ran them, with these pairs of outputs last."""
        calls = [_calls_by_name(run) for run in (source, target)]
        found = []
        for pair in self._plan.parity.layers:
            ours, theirs = (
                calls[0].get(pair.source.module, []),
                calls[1].get(pair.target.module, []),
            )
            if 0 < len(theirs) < len(ours):
                ours = self._nearest_first(source, ours, target.arrays.get(f"layer {theirs[0]}"))
            # A tied embedding may be called again as the output layer.
            for a, b in (
                zip(ours, theirs) if len(ours) == len(theirs) else zip(ours[:1], theirs[:1])
            ):
                try:
                    first = self._part(source.arrays[f"layer {a}"], pair.source)
                    second = self._part(target.arrays[f"layer {b}"], pair.target)
                except (LookupError, ValueError, MappingError):
                    continue
                if not first.size and not second.size:  # an expert that got no token
                    continue
                gap = self.gap(first, second, mask)
                # A Keras recurrent layer may give its last step alone.
                must_fit = not self._plan.known and pair.kind not in _STEPS
                if first.size == second.size or not gap.problem or must_fit:
                    found.append(Compared(pair.source.module, pair, a, b, gap))
        found.sort(key=lambda compared: compared.source_call)
        depths = [0, *accumulate(_STEPS.get(c.pair.kind if c.pair else "", 1) for c in found)]
        found = [
            c._replace(allowed=self.tolerance.widening(d, length))
            for c, d in zip(found, depths[1:])
        ]
        allowed = self.tolerance.widening(max(depths[-1], len(self._plan.parity.layers)), length)
        for at, other in outputs:
            first, second = source.arrays[f"output {at}"], target.array(f"output {other}")
            is_empty = not first.size and not second.size  # as where a detector finds nothing
            if not is_empty and (first.size == second.size or not self.heads_differ):
                name, gap = label_of(source.outputs, at), self._output_gap(first, second, mask)
                found.append(Compared(name, None, at, other, gap, allowed))
        return found


def _of_shapes(a: Array | Sketch, b: Array) -> Gap:
    problem = f"it is {boxes.show(a.shape)} in the source and {boxes.show(b.shape)} in the target"
    return Gap(np.inf, np.inf, np.inf, problem)


def _for_each_row(a: Array | Sketch, b: Array) -> tuple[Array | Sketch, Array]:
    """For positions, which one model computes once and the other for each row."""
    if not isinstance(a, Sketch):
        a, b = np.broadcast_arrays(a, b)
        return a, b
    if a.size > b.size:
        return a, np.broadcast_to(b.reshape(a.shape[-2:]), a.shape)
    return a, b.reshape(-1, *a.shape)[0]  # no random batch pads its first row


def _calls_by_name(run: Run) -> dict[str, list[int]]:
    calls: dict[str, list[int]] = {}
    for number, name in enumerate(run.calls):
        calls.setdefault(name, []).append(number)
    return calls
