"""The `weights` level: DST holds, bit for bit, what the plan makes of SRC."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..core import boxes, views
from ..core.computed import Cast
from ..core.lazy import np
from ..core.tensor import Tensor
from ..core.text import plural
from ..engine.comparing import Difference, Tolerance, compare_all
from ..engine.inspection import statistics
from ..mapping.plan import Value
from .results import finding, outcome

# Another program may round these otherwise.
_COMPUTED = {"fold weight norm", "fold spectral norm", "fold bias", "add"}
_EXPLAINED = 20


def check_weights(
    expected: Mapping[str, Value], actual: Mapping[str, Tensor], spare: Mapping[str, str]
) -> dict[str, Any]:
    """`spare` names what DST may hold or lack without harm."""
    findings, pairs, recast = [], {}, set()
    for name, value in expected.items():
        want, have = value.tensor, actual.get(name)
        if have is None:
            findings += [] if name in spare else [finding(name, "it is missing")]
        elif want.shape != have.shape:
            cause = "it is transposed" if have.shape == want.shape[::-1] else ""
            findings.append(
                finding(
                    name, f"it is {boxes.show(have.shape)}, not {boxes.show(want.shape)}", cause
                )
            )
        elif want.dtype != have.dtype and not (want.dtype.is_float and have.dtype.is_float):
            findings.append(finding(name, f"it is {have.dtype}, not {want.dtype}"))
        elif want.dtype != have.dtype and "cast" in value.operations:
            findings.append(finding(name, f"it is {have.dtype}, but --dtype asks for {want.dtype}"))
        elif value.operations != ("default",):
            pairs[name] = (
                want if want.dtype == have.dtype else Cast(want, have.dtype, name, True),
                have,
            )
            recast.update([name] if want.dtype != have.dtype else [])
    findings += [
        finding(name, "nothing in the source maps to it")
        for name in actual
        if name not in expected and name not in spare
    ]

    def tolerance(name: str) -> Tolerance | None:
        steps = 4 if _COMPUTED & set(expected[name].operations) else 1 if name in recast else 0
        return (steps * precision(pairs[name][1]), 0.0) if steps else None

    differing = {name: d for name, d in compare_all(pairs, tolerance).items() if d.count}
    for name in recast - set(differing):
        have = pairs[name][1]
        if (
            have.dtype.name == "float16"
            and (count := _infinities(have))
            and count > _infinities(expected[name].tensor)
        ):
            findings.append(finding(name, "its cast to float16 overflowed to infinity"))
    for count, (name, difference) in enumerate(differing.items()):
        problem = (
            f"{difference.count:,} of {pairs[name][0].count:,} values differ, "
            f"by up to {difference.largest:.3g} at {list(difference.at)}"
        )
        cause = (
            _cause(name, difference, {n: pairs[n] for n in differing}) if count < _EXPLAINED else ""
        )
        findings.append(finding(name, problem, cause))
    if not pairs and not findings:
        findings.append(finding("(all)", "no tensor was compared"))
    how = f"match ({len(recast)} within the rounding of a cast)" if recast else "match bit for bit"
    wrong = f"{plural(len(findings), 'tensor')} wrong, of {len(expected)}"
    return outcome(
        findings,
        wrong if findings else f"{plural(len(pairs), 'tensor')} {how}",
        compared=len(pairs),
    )


def precision(tensor: Tensor) -> float:
    import ml_dtypes

    limits: Any = ml_dtypes.finfo
    return float(limits(tensor.dtype.numpy).eps) if tensor.dtype.is_float else 0.0


def _infinities(tensor: Tensor) -> int:
    """float16's are found by their bits, since numpy computes with that type slowly."""
    if tensor.dtype.name != "float16":
        return int(statistics(tensor)["inf"])
    return sum(int(((np.frombuffer(b, "u2") & 0x7FFF) == 0x7C00).sum()) for b in tensor.blocks())


def _start(tensor: Tensor) -> bytes:
    """A corner is enough to suggest a cause."""
    return tensor.part(tuple((0, min(size, 16)) for size in tensor.shape)).tobytes()


def _cause(
    name: str, difference: Difference, differing: Mapping[str, tuple[Tensor, Tensor]]
) -> str:
    want, have = differing[name]
    if difference.nans:
        return f"it holds {difference.nans:,} NaN"
    if difference.count == 1 and want.count > 1:
        return "one element was changed"
    corner = _start(have)
    if (
        len(want.shape) == 2
        and want.shape == want.shape[::-1]
        and corner == _start(views.permute(want, (1, 0)))
    ):
        return "it is transposed"
    if not np.frombuffer(corner, "u1").any() and statistics(have)["zeros"] == have.count:
        return "it is all zeros"
    for other, (other_want, other_have) in list(differing.items())[:500]:
        if other != name and other_want.shape == have.shape and _start(other_want) == corner:
            return (
                f"it is swapped with {other}"
                if _start(other_have) == _start(want)
                else f"it holds the values of {other}"
            )
    for other, (other_want, _) in list(differing.items())[:500]:
        if (
            other_want.shape == have.shape[::-1]
            and len(have.shape) == 2
            and _start(views.permute(other_want, (1, 0))) == corner
        ):
            return f"it holds the transpose of {other}"
    return ""
