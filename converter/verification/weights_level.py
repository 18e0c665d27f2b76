"""The `weights` level: DST holds, bit for bit, what the plan makes of SRC."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..common.lazy import ml_dtypes, np
from ..common.text import plural
from ..live_models.findings import Finding
from ..tensors import boxes, views
from ..tensors.differences import Allowance, Difference, compare_all
from ..tensors.operations import CASTS
from ..tensors.statistics import corner_of, statistics
from ..tensors.tensor import Tensor
from ..tensors.values import Value
from .expectation import Expectation
from .results import Outcome

_EXPLAINED = 20
_OF_A_PRODUCT = 1e-6  # float32's rounding of a short sum of products


class Tally(NamedTuple):
    """What came of comparing tensors."""

    findings: Sequence[Finding]
    compared: int
    recast: int  # of them
    extra: int  # of the findings
    merged: int  # of those compared

    def outcome(self, planned: int) -> Outcome:
        """Return the level's outcome, for a plan of so many tensors."""
        findings = self.findings or [Finding("(all)", "no tensor was compared")] * (
            not self.compared
        )
        how = f"({self.recast} within the rounding of a cast)" if self.recast else "bit for bit"
        if self.merged:
            how = f"({self.merged} within the rounding of a merge)"
        summary = f"{plural(self.compared, 'tensor')} match {how}"
        if findings:
            summary = f"{plural(len(findings) - self.extra, 'tensor')} wrong, of {planned}"
            summary += f", and {self.extra} unexpected" if self.extra else ""
        return Outcome(summary, findings, {"compared": self.compared})


def check_weights(expected: Expectation) -> Outcome:
    """Check DST's tensors against the source itself."""
    return tally_of(expected).outcome(len(expected.plan.outputs))


def tally_of(expected: Expectation) -> Tally:
    """Compare DST's tensors with the plan's, allowing for the rounding of a cast."""
    outputs, actual, spare = expected.plan.outputs, expected.actual, expected.spare
    findings, pairs, recast = [], {}, set()
    for name, value in outputs.items():
        have = actual.get(name)
        if have is None:
            if name not in spare:
                findings.append(Finding(name, "it is missing"))
        elif misfit := misfit_of(name, value, have):
            findings.append(misfit)
        elif not value.is_default:
            pairs[name] = value.cast(have.dtype, name, allow_overflow=True).tensor, have
            if value.tensor.dtype != have.dtype:
                recast.add(name)
    extra = [name for name in actual if name not in outputs and name not in spare]
    findings += [Finding(name, "nothing in the source maps to it") for name in extra]

    def allowance(name: str) -> Allowance | None:
        return allowance_for(outputs[name], pairs[name][1])

    differing = {name: d for name, d in compare_all(pairs, allowance).items() if d.count}
    for name in sorted(recast - differing.keys()):
        findings += overflow_of(name, outputs[name].tensor, actual[name])
    merged = sum(outputs[name].tensor.largest_update > 0 for name in pairs)
    findings += _explained(differing, {name: pairs[name] for name in differing})
    return Tally(findings, len(pairs), len(recast), len(extra), merged)


def allowance_for(value: Value, have: Tensor) -> Allowance | None:
    """Return how far rounding may move a tensor's elements; None if it must match bit for bit."""
    step = precision(have)
    if step and (update := value.tensor.largest_update):
        # Where a weight and its update nearly cancel, the update's rounding outgrows their sum's.
        step = max(step, _coarsest_rounding(value.tensor), _OF_A_PRODUCT)
        return step, step * update / 2
    if any(operation.rounds for operation in value.history):
        return 4 * step, 0.0
    return None if value.tensor.dtype == have.dtype else (step, 0.0)


def _coarsest_rounding(tensor: Tensor) -> float:
    """Return the coarsest precision that a tensor went through after its LoRA update."""
    later = (input for input in tensor.inputs if input.largest_update)
    return max([precision(tensor), *map(_coarsest_rounding, later)])


def misfit_of(name: str, value: Value, have: Tensor) -> Finding | None:
    """Return a finding if a tensor has the wrong shape or dtype."""
    want = value.tensor
    if want.shape != have.shape:
        cause = "it is transposed" if have.shape == want.shape[::-1] else ""
        return Finding(name, f"it is {boxes.show(have.shape)}, not {boxes.show(want.shape)}", cause)
    if want.dtype == have.dtype:
        return None
    if not (want.dtype.is_float and have.dtype.is_float):
        return Finding(name, f"it is {have.dtype}, not {want.dtype}")
    if value.has(CASTS):
        return Finding(name, f"it is {have.dtype}, but --dtype asks for {want.dtype}")
    return None


def overflow_of(name: str, want: Tensor, have: Tensor) -> list[Finding]:
    """Return a finding if a cast to float16 has made new infinities."""
    count = _infinities(have) if have.dtype.name == "float16" else 0
    has_overflowed = count and count > _infinities(want)
    return [Finding(name, "its cast to float16 overflowed to infinity")] if has_overflowed else []


def _explained(
    differences: Mapping[str, Difference], pairs: Mapping[str, tuple[Tensor, Tensor]]
) -> Iterator[Finding]:
    for number, (name, difference) in enumerate(differences.items()):
        problem = (
            f"{difference.count:,} of {pairs[name][0].count:,} values differ, "
            f"by up to {difference.largest:.3g} at {list(difference.at)}"
        )
        yield Finding(name, problem, _cause(name, difference, pairs) if number < _EXPLAINED else "")


def precision(tensor: Tensor) -> float:
    """Return one step of rounding in the tensor's dtype; 0 for integers."""

    limits: Any = ml_dtypes.finfo
    return float(limits(tensor.dtype.numpy).eps) if tensor.dtype.is_float else 0.0


def _infinities(tensor: Tensor) -> int:
    """Count a tensor's infinities, those of float16 by their bits, since numpy is slow there."""
    if tensor.dtype.name != "float16":
        return statistics(tensor).inf
    return sum(int(((np.frombuffer(b, "u2") & 0x7FFF) == 0x7C00).sum()) for b in tensor.blocks())


def _cause(
    name: str, difference: Difference, differing: Mapping[str, tuple[Tensor, Tensor]]
) -> str:
    """Return the likely reason why a tensor differs, by comparing its corner with the others'."""
    want, have = differing[name]
    if difference.nans:
        return f"it holds {difference.nans:,} NaN"
    if difference.count == 1 and want.count > 1:
        return "one element was changed"
    corner = corner_of(have)
    if (
        len(want.shape) == 2
        and want.shape == want.shape[::-1]
        and corner == corner_of(views.permute(want, (1, 0)))
    ):
        return "it is transposed"
    if not np.frombuffer(corner, "u1").any() and statistics(have).zeros == have.count:
        return "it is all zeros"
    for other, (other_want, other_have) in list(differing.items())[:500]:
        if other != name and other_want.shape == have.shape and corner_of(other_want) == corner:
            return (
                f"it is swapped with {other}"
                if corner_of(other_have) == corner_of(want)
                else f"it holds the values of {other}"
            )
    for other, (other_want, _) in list(differing.items())[:500]:
        if (
            other_want.shape == have.shape[::-1]
            and len(have.shape) == 2
            and corner_of(views.permute(other_want, (1, 0))) == corner
        ):
            return f"it holds the transpose of {other}"
    return ""
