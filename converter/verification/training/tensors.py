"""Compares gradients, buffers and updates, tensor by tensor, from the outputs backward."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ...common.lazy import Array, np
from ...common.names import split_leaf
from ...common.records import Json
from ...common.text import first_few, plural
from ...live_models.findings import Finding
from ...live_models.live_model import Run, Side
from ...live_models.training_runs import BUFFER, GRADIENT, Measured, Pass, size_of
from ...planning.plan import LayerPair
from .carrying import Carrier, Expected, NotCarried

# docs/training.md explains these. Each is a share of a root mean square.
_NOISE = 5  # times what the source's own result moves by with jittered weights
_OF_ITS_LAYER = 1e-3  # for a gradient that is 0 but for rounding, as of a bias before a norm
_OF_A_BUFFER = 1e-6  # the rounding of the values whose change is compared
_TOO_NOISY = 0.3  # a larger tolerance could hide any fault
_PROPORTIONAL = 0.02
_VARIANCE = re.compile(r"var(iance)?$|variance/|vars/3$")  # the last is by its place in a layer
_SECOND_BIAS = re.compile(r"bias_(ih|hh)")  # of a recurrent cell, which adds its two


class Row(NamedTuple):
    """One tensor of the target."""

    tensor: str
    layer: str  # the source's, or else the tensor's own
    status: Literal["agrees", "differs", "frozen", "extra", "computed", "idle", "noisy"]
    error: float = 0.0
    tolerance: float = 0.0
    cause: str = ""
    factor: float | None = None  # if that is all by which the target's differs
    sources: Sequence[str] = ()

    def as_json(self) -> Json:
        """As the report lists it."""
        fields = self._asdict()
        return {key: fields[key] for key in ("tensor", "layer", "status", "error", "tolerance")}


class TensorComparison:
    """Compares what a pass of each model gave. `run` is the source's, in training mode."""

    def __init__(self, target: Side, run: Run) -> None:
        self._target, self._plan, self._run = target, target.plan, run
        self._pairs = {name: pair for pair in self._plan.parity.layers for name in pair.tensors}
        self.remarks: list[str] = []

    def _backward_order(self) -> list[str]:
        """A tensor in no compared layer stays beside the one that is declared before it."""
        calls = {name: at for at, name in enumerate(self._run.calls)}
        places, place = {}, -1
        for name in self._target.weights:
            pair = self._pairs.get(name)
            places[name] = place = calls.get(pair.source.module, place) if pair else place
        return sorted(places.keys() & self._plan.outputs.keys(), key=lambda n: (-places[n], n))

    def rows(self, kind: str, passes: tuple[Pass, Pass], tolerance: float) -> list[Row]:
        """Return a row for each tensor of which either model has something of this kind."""
        carrier, actual = Carrier(self._plan, passes[0].tensors, kind), passes[1].tensors
        scales: dict[str, float] = {}
        for name in self._target.weights:
            size = actual[key].size if (key := f"{kind} {name}") in actual else 0.0
            sources = self._plan.outputs[name].sources if name in self._plan.outputs else ()
            sizes = (carrier.measured[s].size for s in sources if s in carrier.measured)
            layer = split_leaf(name)[0]
            scales[layer] = max(scales.get(layer, 0.0), size, *sizes)
        rows = []
        for name in self._backward_order():
            pair, have = self._pairs.get(name), actual.get(f"{kind} {name}")
            row = Row(name, pair.source.module if pair else name, "agrees")
            try:
                wanted = carrier.expected(self._plan.outputs[name])
            except NotCarried as how:
                sources = self._plan.outputs[name].sources
                rows.append(row._replace(status="computed", cause=str(how), sources=sources))
                continue
            if wanted or have:
                shape = self._target.weights[name].shape
                floor = _OF_ITS_LAYER * scales[split_leaf(name)[0]] * (kind != BUFFER)
                values = have.whole(shape) if have else None
                rows.append(self._row(row, kind, wanted, values, (tolerance, floor)))
        return _with_ties_excused(rows, carrier.measured)

    def _row(
        self,
        row: Row,
        kind: str,
        wanted: Expected | None,
        have: Array | None,
        allowance: tuple[float, float],
    ) -> Row:
        (tolerance, floor), shape = allowance, self._target.weights[row.tensor].shape
        want = wanted.values.reshape(shape) if wanted else np.zeros(shape, "f4")
        known = ~np.isnan(want)
        a, b = want[known], np.zeros(known.sum(), "f4") if have is None else have[known]
        size, gap = size_of(a), size_of(a - b)
        noise = _NOISE * wanted.noise if wanted else 0.0
        allowed = (tolerance + noise) * size + floor
        row = row._replace(sources=wanted.names if wanted else ())
        if kind == BUFFER:
            allowed += self._for_a_buffer(row, gap > allowed, want, size)
        if max(size, size_of(b)) <= floor:
            return row._replace(status="idle")
        row = row._replace(error=gap / (size or gap), tolerance=allowed / (size or gap))
        if kind == GRADIENT and have is None:
            return row._replace(status="frozen" if size > floor else "idle")
        if kind == GRADIENT and not wanted:
            return row._replace(status="idle" if _SECOND_BIAS.search(row.tensor) else "extra")
        if gap <= allowed:
            return row._replace(status="noisy" if noise > _TOO_NOISY else "agrees")
        return _explained(row._replace(status="differs"), want, have, allowed)

    def _for_a_buffer(self, row: Row, is_beyond: bool, change: Array, size: float) -> float:
        """A running variance is of n values, and some frameworks divide by n - 1."""
        held = size_of(self._target.weights[row.tensor].numpy().astype("f4"))
        if not _is_a_variance(row):
            return _OF_A_BUFFER * held
        count = _values_in(self._run, self._pairs.get(row.tensor)) // change.size
        if is_beyond and not self.remarks:
            self.remarks.append(
                "The running variances are compared loosely: some frameworks divide a batch's by "
                "n, and others by n - 1."
            )
        return _OF_A_BUFFER * held + (held + size) / max(count - 1, 1)


def _with_ties_excused(rows: list[Row], measured: Mapping[str, Measured]) -> list[Row]:
    """A target may keep one tensor for two that the source ties, and so train only one name."""

    def sizes(row: Row) -> set[float]:
        return {measured[name].size for name in row.sources if name in measured}

    trained = {size for row in rows if row.status in ("agrees", "noisy") for size in sizes(row)}
    return [
        row._replace(status="idle") if row.status == "frozen" and sizes(row) & trained else row
        for row in rows
    ]


def _is_a_variance(row: Row) -> bool:
    return any(_VARIANCE.search(name) for name in (row.tensor, *row.sources))


def _values_in(run: Run, pair: LayerPair | None) -> int:
    calls = (at for at, name in enumerate(run.calls) if pair and name == pair.source.module)
    keys = (f"layer {at}" for at in calls)
    return next((run.arrays[key].size for key in keys if key in run.arrays), 0)


def _explained(row: Row, want: Array, have: Array | None, allowed: float) -> Row:
    """Return a row that differs, with what the two arrays show of why."""
    known = ~np.isnan(want)
    if have is None or not have[known].any():
        return row._replace(factor=0.0)
    if not np.isfinite(have).all():
        return row._replace(cause="the target's holds NaN or infinity")
    a, b = want[known].astype("f8"), have[known].astype("f8")
    if not a.any():
        return row._replace(factor=np.inf)
    factor = float(a @ b / (a @ a))
    if size_of(b - factor * a) <= max(_PROPORTIONAL * size_of(b), abs(factor) * allowed / 2):
        return row._replace(factor=factor)
    if want.ndim == 2:
        gaps = np.nan_to_num(want - have)
        worst = int(np.abs(gaps).sum(1).argmax())
        is_zero = [not np.nan_to_num(side[worst]).any() for side in (want, have)]
        if any(is_zero) and size_of(np.delete(gaps, worst, 0)) <= allowed:
            side = "source" if is_zero[0] else "target"
            return row._replace(
                cause=f"only the {side} keeps row {worst} fixed, as `padding_idx` does"
            )
    return row


def _named(rows: Sequence[Row], status: str) -> list[str]:
    return [row.tensor for row in rows if row.status == status]


def _by(row: Row) -> str:
    return f"by {row.error:.2g} of its size, where {row.tolerance:.2g} is allowed"


def _others(differing: Sequence[Row], noun: str) -> str:
    return f"; {plural(len(differing) - 1, f'more {noun}')} too" if differing[1:] else ""


def gradient_findings(rows: Sequence[Row], source: Pass) -> Iterator[Finding]:
    """Yield the first layer that differs, going backward, and what only one model trains."""
    differing = [row for row in rows if row.status == "differs"]
    for first in differing[:1]:
        later = [row.layer for row in rows[: rows.index(first)] if row.status == "agrees"]
        between = (
            f"between it and {next((n for n in later[::-1] if n != first.layer), 'the outputs')}"
        )
        cause = first.cause
        if first.factor in (0, np.inf):
            side = "source" if first.factor else "target"
            cause = f"no gradient reaches it in the {side}: a `detach` or the like lies {between}"
        elif first.factor is not None:
            cause = (
                f"the target's gradient is {first.factor:.4g} times the source's, from {between}"
            )
        more = _others(differing, "tensor")
        problem = (
            f"the first layer whose gradient differs, going backward: {first.tensor}, {_by(first)}"
        )
        yield Finding(first.layer, problem + more, cause)
    if frozen := _named(rows, "frozen"):
        yield Finding(first_few(frozen, 4), "only the source trains it: it is frozen in the target")
    if extra := _named(rows, "extra"):
        problem = "only the target trains it: the source has it frozen, or lacks it"
        yield Finding(first_few(extra, 4), problem)
    if computed := [row for row in rows if row.status == "computed"]:
        problem = (
            f"the models train other parameters here, since the plan has to {computed[0].cause}"
        )
        yield Finding(first_few([row.tensor for row in computed], 4), problem)
    if lost := _unused(rows, source.tensors):
        yield Finding(
            first_few(lost, 4), "only the source trains it: the target has no place for it"
        )


def _unused(rows: Sequence[Row], tensors: Mapping[str, Measured]) -> list[str]:
    """Return the source's tensors that get a gradient of their own, and are in no row."""
    used = {name for row in rows for name in row.sources}
    prefix = f"{GRADIENT} "
    gradients = {
        key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)
    }
    tied = {tensor.size for name, tensor in gradients.items() if name in used}
    return [
        name
        for name, tensor in gradients.items()
        if name not in used
        and tensor.size not in tied
        and tensor.noise < _TOO_NOISY * tensor.size / _NOISE
    ]


def buffer_findings(rows: Sequence[Row], passes: tuple[Pass, Pass]) -> Iterator[Finding]:
    """Yield the first buffer that a step changes otherwise."""
    differing = [row for row in rows[::-1] if row.status == "differs"]
    differing.sort(key=lambda row: (row.factor is None, _is_a_variance(row)))
    for first in differing[:1]:
        cause = first.cause
        if first.factor in (0, np.inf):
            cause = f"only the {'target' if first.factor else 'source'} updates it"
        elif first.factor is not None:
            cause = f"another momentum: it moves {first.factor:.4g} times as far in the target"
            ours = next(filter(None, map(passes[0].momenta.get, first.sources)), None)
            theirs = passes[1].momenta.get(first.tensor)
            if ours and theirs and ours < 1:
                odds = (1 - ours) / ours
                is_turned = min(abs(first.factor / k - 1) for k in (odds, 1 / odds)) < _PROPORTIONAL
                cause += f", which states {theirs:g} where the source states {ours:g}"
                if is_turned and abs(ours - theirs) < 1e-6:
                    cause += (
                        f". The two frameworks count it from opposite ends, so write {1 - ours:g}"
                    )
        more = _others(differing, "buffer")
        yield Finding(
            first.layer, f"a step changes {first.tensor} otherwise, {_by(first)}{more}", cause
        )


def update_findings(rows: Sequence[Row], gradients: Sequence[Row]) -> Iterator[Finding]:
    """Yield the first tensor whose gradient agrees, and which training changes otherwise."""
    agreeing = set(_named(gradients, "agrees"))
    differing = [row for row in rows if row.status == "differs" and row.tensor in agreeing]
    for first in differing[:1]:
        cause = ""
        if first.factor in (0, np.inf):
            cause = f"only the {'target' if first.factor else 'source'}'s optimizer changes it"
        elif first.factor is not None:
            cause = f"the target's optimizer moves it {first.factor:.3g} times as far"
        more = _others(differing, "tensor")
        yield Finding(
            first.layer, f"training changes {first.tensor} otherwise, {_by(first)}{more}", cause
        )
