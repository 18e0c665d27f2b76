"""Compares what two models' dropouts would do: their rates, their scaling and their places."""

from collections.abc import Iterator, Sequence

from ...common.records import Json
from ...common.text import plural
from ...live_models.findings import Finding
from ...live_models.fingerprints import Fingerprint

_SAME_INPUT = 3e-3
_EXACT, _COUNTED = 1e-4, 0.03  # how well a rate is known: from its scale, or by counting zeros

DropoutPair = tuple[Json | None, Json | None]


def paired(source: Sequence[Json], target: Sequence[Json], slack: float) -> list[DropoutPair]:
    """Pair dropouts that get the same values, and then in turn those whose input cannot be seen."""
    free, partners = dict(enumerate(target)), dict[int, Json]()
    for by_values in (True, False):
        for at, ours in enumerate(source):
            fitting = [n for n, theirs in free.items() if _fit(ours, theirs, by_values, slack)]
            fitting.sort(key=lambda number: bool(_difference(ours, free[number])[0]))
            if at not in partners and fitting:
                partners[at] = free.pop(fitting[0])
    pairs: list[DropoutPair] = [(ours, partners.get(at)) for at, ours in enumerate(source)]
    return [*pairs, *((None, theirs) for theirs in free.values())]


def _fit(ours: Json, theirs: Json, by_values: bool, slack: float) -> bool:
    if not (ours["input"] and theirs["input"]):
        return not by_values
    a, b = Fingerprint.of(ours["input"]), Fingerprint.of(theirs["input"])
    # A dropout does the same before a ReLU as after it.
    return min(a.gap(b), a.rectified().gap(b), a.gap(b.rectified())) <= max(_SAME_INPUT, slack)


def _difference(ours: Json, theirs: Json) -> tuple[str, str]:
    """Return a problem and its cause, or two empty strings."""
    rates, scales = (ours["rate"], theirs["rate"]), (ours["scale"], theirs["scale"])
    allowed = _EXACT if min(scales) > 1 else _COUNTED
    if abs(rates[0] - rates[1]) > allowed:
        is_turned = abs(sum(rates) - 1) <= allowed
        return (
            "its rate is {:g} in the source, and {:g} in the target".format(*rates),
            "one of them is given the share to keep, and the other the share to drop" * is_turned,
        )
    if abs(scales[0] / scales[1] - 1) > 10 * _EXACT:
        return "it scales what it keeps by {:.4g} in the source, and {:.4g} in the target".format(
            *scales
        ), ""
    if ours["together"] != theirs["together"] and ours["input"] and theirs["input"]:
        counts = (plural(side["together"], "value") for side in (ours, theirs))
        return "it drops {} at a time in the source, and {} in the target".format(*counts), ""
    return "", ""


def dropout_findings(pairs: Sequence[DropoutPair]) -> Iterator[Finding]:
    """Yield each difference once, however many blocks have it."""
    found: dict[Finding, int] = {}
    for ours, theirs in pairs:
        lines = (side["place"] for side in (ours, theirs) if side and side["place"])
        places = " and ".join(dict.fromkeys(lines))
        one = ours or theirs or {}
        name = f"{one['name']} ({places})" if places else one["name"]
        if ours and theirs:
            finding = Finding(name, *_difference(ours, theirs))
        else:
            side = "source" if ours else "target"
            finding = Finding(
                name, f"only the {side} drops out there, at a rate of {one['rate']:g}"
            )
        found[finding] = found.get(finding, 0) + 1
    for finding, times in found.items():
        if finding.problem:
            yield finding._replace(problem=finding.problem + f" ({times} times)" * (times > 1))
