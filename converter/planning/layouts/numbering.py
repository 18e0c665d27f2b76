"""Keras 3 stores a layer under its class and a count, which no name pattern can always give.

A layout with `numbered` therefore uses the layers' own names, which a file notes beside them.
"""

from collections.abc import Iterable, Mapping

from ...registry import patterns
from ...registry.layouts import Variant
from ..draft import Draft
from ..plan import Probe
from .match import Match

_LAYERS = "layers"  # the group that holds a model's layers


def number_layers(draft: Draft, match: Match, target: Variant) -> None:
    """Put the stored paths in place of the layers' own names, on whichever side has such."""
    if not (match.variant.declared.numbered or target.declared.numbered):
        return
    sources = _stored_paths(match) if match.variant.declared.numbered else {}
    targets = _paths(target, {name.partition("/")[0] for name in draft.outputs})
    draft.outputs = {_moved(name, targets): value for name, value in draft.outputs.items()}
    draft.layer_names.update({path: label for label, path in targets.items()})
    draft.layers = [
        pair._replace(
            source=_moved_probe(pair.source, sources),
            target=_moved_probe(pair.target, targets),
            tensors=tuple(_moved(name, targets) for name in pair.tensors),
        )
        for pair in draft.layers
    ]


def _paths(variant: Variant, labels: Iterable[str]) -> dict[str, str]:
    """Count each class's layers by their slots' numbers, and then in the layout's order."""
    table: patterns.Table[tuple[str, int]] = patterns.Table()
    for layer_class, names in variant.declared.numbered.items():
        for place, name in enumerate(names):
            table.add(name, (layer_class, place))
    found = sorted(
        (layer_class, index, place, label)
        for label in labels
        for (layer_class, place), index in table.find(label)
    )
    paths: dict[str, str] = {}
    counts: dict[str, int] = {}
    for layer_class, _, _, label in found:
        count = counts[layer_class] = counts.get(layer_class, -1) + 1
        paths[label] = f"{_LAYERS}/{layer_class}" + (f"_{count}" if count else "")
    return paths


def _stored_paths(match: Match) -> dict[str, str]:
    stored = {name: value.sources[0].split("/") for name, value in match.values.items()}
    return {
        name.partition("/")[0]: "/".join(levels[:2])
        for name, levels in stored.items()
        if levels[0] == _LAYERS
    }


def _moved(name: str, paths: Mapping[str, str]) -> str:
    label, slash, rest = name.partition("/")
    return paths.get(label, label) + slash + rest


def _moved_probe(probe: Probe, paths: Mapping[str, str]) -> Probe:
    return probe._replace(module=_moved(probe.module, paths))
