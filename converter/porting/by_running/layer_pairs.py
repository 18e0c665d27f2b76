"""The layers of a trail whose outputs a forward check can compare value by value."""

from collections.abc import Iterator, Sequence

from ...live_models.input_batches import Batch
from ...live_models.layer_comparison import Comparer, Tolerance
from ...planning.plan import LayerPair, Probe
from ...registry.storage_recipes import Recipe
from .styles import PLAIN
from .trail import Step
from .units import BIAS, VARIANCE, Unit
from .watched import ModelPair

# Far above rounding, and far below what values in another order are off by.
_LOOSE = Tolerance(2e-3, 2e-3, False)


def comparable_layers(
    pair: ModelPair, steps: Sequence[Step], batch: Batch, folder: str
) -> tuple[LayerPair, ...]:
    """Return the layer pairs whose outputs agree element by element, in the same layout."""
    source, target = pair.source.side, pair.target.side
    layers = tuple({layer[1:3]: layer for step in steps for layer in _pairs(step)}.values())
    plan = source.plan._replace(parity=source.plan.parity._replace(layers=layers))
    runs = (
        source.run(folder, batch, [layer.source.module for layer in layers]),
        target.run(folder, batch, [layer.target.module for layer in layers]),
    )
    comparer = Comparer(plan, _LOOSE, source.channels_last != target.channels_last)
    compared = comparer.compare(*runs, None, outputs=[])
    agreeing = {result.pair for result in compared} - {
        result.pair for result in compared if result.diverges
    }
    return tuple(layer for layer in layers if layer in agreeing)


def _pairs(step: Step) -> Iterator[LayerPair]:
    unit, option = step.choice.unit, step.option
    if option is None or step.is_blind or option.fusion.order:
        return
    loses_bias = not unit.count(BIAS) and any(source.count(BIAS) for source in option.sources)
    if (option.style != PLAIN or loses_bias) and not unit.twin:
        return
    fusion, tensors = option.fusion, tuple(link.to for link in step.way)
    recipe, parts = Recipe(groups=fusion.groups, shares=fusion.rows), len(fusion.rows)
    for at, source in enumerate(option.sources if fusion.rows else option.sources[-1:]):
        source_probe, target_probe = Probe(source.owner.module), Probe(unit.owner.module)
        if fusion.part is not None:
            source_probe = Probe(source_probe.module, fusion.part, parts, recipe)
        elif parts:
            target_probe = Probe(target_probe.module, at, parts, recipe)
        if all(side.is_seen or side.twin for side in (source, unit)):
            yield LayerPair(_kind(source), source_probe, target_probe, tensors)


def _kind(unit: Unit) -> str:
    """Return a unit's layer kind, as exactly as a forward check needs it."""
    if unit.twin:
        return "rnn"
    if unit.is_norm:
        return "batch_norm" if VARIANCE in unit.names else "layer_norm"
    if unit.is_table:
        return "embedding"
    is_convolution = "conv" in unit.owner.kind.lower() and 2 < len(unit.shape) < 6
    return f"conv{len(unit.shape) - 2}d" if is_convolution else "linear"
