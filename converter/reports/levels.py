"""What every form of a verification's report says of one level."""

import math

from ..common.records import Json
from ..live_models.findings import Finding

_BARS, _MOST_BARS = "▁▂▃▄▅▆▇█", 50


def findings_of(level: Json) -> list[str]:
    """The findings of one of a report's levels, as sentences."""
    return [str(Finding(**found)) for found in level["findings"]]


def influence_of(level: Json, most: int) -> list[str]:
    """A sentence on the share of the parameters that a level has seen, then one for each other."""
    if not (influence := level.get("influence")):
        return []
    others, share = influence["others"], math.floor(1000 * influence["share"]) / 10
    lines = [f"{share:g}% of {influence['parameters']:,} parameters influenced a compared value."]
    lines[0] += " The others:" if others else ""
    lines += [
        f"{other['tensor']} ({other['parameters']:,}): {other['reason']}" for other in others[:most]
    ]
    return lines + [f"... and {len(others) - most} more, which --json lists"] * bool(others[most:])


def range_of(losses: Json) -> tuple[float, float]:
    """The lowest and the highest finite loss of both models."""
    finite = [loss for series in losses.values() for loss in series if math.isfinite(loss)]
    return min(finite, default=0), max(finite, default=0)


def losses_of(level: Json) -> list[str]:
    """A line for each model's losses in training, with a small plot of them."""
    losses = level.get("losses", {})
    lowest, highest = range_of(losses)

    def bar(loss: float) -> str:
        share = (loss - lowest) / (highest - lowest or 1)
        return _BARS[round(share * (len(_BARS) - 1))] if math.isfinite(loss) else "?"

    return [
        f"{side}'s loss: {''.join(map(bar, series[:: 1 + len(series) // _MOST_BARS]))} "
        f"from {series[0]:.6g} to {series[-1]:.6g}"
        for side, series in losses.items()
    ]
