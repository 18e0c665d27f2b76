"""The planner that converts layer by layer, by the conventions and the catalogue."""

import shlex
from collections.abc import Mapping

from ..common.errors import MappingError
from ..common.names import split_leaf, unwrapped
from ..common.remarks import Code, Remark
from ..common.text import first_few
from ..registry import conventions
from ..registry.conventions import Convention
from ..tensors.boxes import has_orientation
from ..tensors.values import Value, renamed
from .draft import Draft
from .layers import catalogue_lookup
from .layers.by_convention import ByConvention
from .layers.catalogue_lookup import Catalogued
from .layers.guessing import guess_convention
from .layers.layer_finder import KnownLayer
from .plan import LayerPair, Probe
from .source_view import SourceView


def by_layers(view: SourceView) -> Draft:
    """Plan a model that keeps its names. This is the last planner, so it always applies."""
    if matches := view.recognised.matches:
        stored_by = matches[0].variant.convention.name
        return convert_layers(view, dict(matches[0].values), matches[0].known_kinds(), stored_by)
    near_miss = view.recogniser.near_misses[:1]
    try:
        return convert_layers(view, view.values, {}, view.convention)
    except MappingError as error:
        error.remedy = " ".join([error.remedy, *near_miss])
        raise


def convert_layers(
    view: SourceView, values: dict[str, Value], kinds: Mapping[str, str], source: str | None
) -> Draft:
    """Plan `values` from the convention `source`. `kinds` are those that an architecture states."""
    target, remark = view.target.convention, None
    if source is None and target:
        to_reference = conventions.alike(conventions.reference(), target)
        source, remark = guess_convention(view.checkpoint, values, to_reference)
    if source is None or target is None or conventions.alike(source, target):
        draft = Draft("same", "same convention: names and values pass through", source)
        draft = unchanged(values, draft)
    else:
        sides = conventions.convention(source), conventions.convention(target)
        bare = renamed(values, unwrapped(list(values)))
        draft = _with_catalogue(view, bare, {**view.kinds, **kinds}, *sides)
        draft.remarks += [Remark(Code.MAPPING, miss) for miss in view.recogniser.near_misses[:1]]
    draft.remarks += [remark] if remark else []
    return draft


def _with_catalogue(
    view: SourceView,
    values: dict[str, Value],
    from_registry: Mapping[str, str],
    source: Convention,
    target: Convention,
) -> Draft:
    """Plan between two conventions that differ, with the layer kinds that the catalogue knows."""
    config, flags = view.config, view.flags
    found = catalogue_lookup.without_answered(
        catalogue_lookup.consult(values, config, source), values, flags
    )
    restored = (
        catalogue_lookup.output_layers(found, values, config) if target.turns("linear") else {}
    )
    in_own_order = [] if found.is_by_names else _spelled_out_by_code(found)
    kinds = {**dict.fromkeys([*in_own_order, *restored], "linear"), **from_registry}
    of_kind = {kind: KnownLayer(frozenset({kind} - {"parameter"})) for kind in set(kinds.values())}
    known = {**found.layers, **{name: of_kind[kind] for name, kind in kinds.items()}}
    # A layout may hold a router as a linear layer, but a port of the source's code would not.
    known.update({name: layer for name, layer in found.layers.items() if not layer.kinds})
    draft = ByConvention({**values, **restored}, source, target, flags, known, view.weights).plan()
    if found.labels:
        draft.catalogued = found.labels
        draft.description += f", with the layer kinds of {_label(found)}"
        _add_notes(draft, found, values, restored)
    weights = [name for name in in_own_order if len(values[name].tensor.shape) == 2]
    if weights and source.channels_last != target.channels_last and not flags.answers.flatten:
        text = (
            f"{first_few(weights, 3)} may read a convolution's flattened output. Its inputs keep "
            "the order that the source's code gives them. If your model flattens with its "
            f"channels last, pass --flatten {shlex.quote(weights[0] + '=CHANNELS')}"
        )
        draft.remark(Code.TARGET_MODEL, text, *weights)
    return draft


def _spelled_out_by_code(found: Catalogued) -> list[str]:
    """Return the linear layers after a reshape that a port would copy in the same order."""
    if not found.labels or not found.labels[0].startswith(("transformers/", "diffusers/")):
        return []
    return [n for n, layer in found.layers.items() if layer.may_flatten and "linear" in layer.kinds]


def _label(found: Catalogued) -> str:
    if not found.is_by_names:
        return " and ".join(found.labels)
    others = f" and {len(found.labels) - 1} more like it" if found.labels[1:] else ""
    return f"{found.labels[0]}{others}, found by names and shapes"


def _add_notes(
    draft: Draft, found: Catalogued, values: dict[str, Value], restored: dict[str, Value]
) -> None:
    draft.remark(
        Code.MAPPING,
        "Only its layer kinds are known, so the names are the source's. The output loads into a "
        "port that has the same names, and perhaps not into a library's own model.",
    )
    bare = [
        name
        for name, known in found.layers.items()
        if not known.kinds and has_orientation(values[name].tensor.shape)
    ]
    if bare:
        draft.remark(
            Code.MAPPING, f"In no layer, and so left as they lie: {first_few(bare, 3)}.", *bare
        )
    if shared := [name for name in found.ties if name not in restored]:
        text = f"Tied to another tensor, and not stored again: {first_few(shared, 3)}."
        draft.remark(Code.MAPPING, text, *shared)


def unchanged(values: dict[str, Value], draft: Draft) -> Draft:
    """Fill an empty draft with the values as they are."""
    draft.outputs = dict(values)
    draft.remarks += _about_wrappers(list(values))
    draft.layers = layers_by_name(draft)
    return draft


def _about_wrappers(names: list[str]) -> list[Remark]:
    """Return a remark if the names keep a wrapper's prefix, which a plain model rejects."""
    changed = [(name, bare) for name, bare in zip(names, unwrapped(names)) if name != bare]
    if not changed:
        return []
    added = (
        level for name, bare in changed for level in name.split(".") if level not in bare.split(".")
    )
    wrappers = {name.removesuffix(bare) for name, bare in changed}
    if len(wrappers) == 1 and len(changed) == len(names):
        flags = f"--strip-prefix {wrappers.pop()}"
    else:
        flags = " ".join(f"--rename {level}.=" for level in dict.fromkeys(added))
    text = (
        f"The names keep a wrapper's levels, as in '{changed[0][0]}'. A plain model needs {flags}"
    )
    return [Remark(Code.MAPPING, text, [changed[0][0]])]


def layers_by_name(draft: Draft) -> list[LayerPair]:
    """Pair layers for the forward check, taking tensors with one parent for one layer."""
    layers: dict[str, list[str]] = {}
    for name, value in draft.outputs.items():
        if value.sources:
            layers.setdefault(split_leaf(name)[0], []).append(name)
    pairs = []
    for module, names in layers.items():
        stored, target = draft.outputs[names[0]].sources[0], Probe(module)
        source = target if stored == names[0] else Probe(split_leaf(stored)[0])
        pairs.append(LayerPair("", source, target, tuple(names)))
    return pairs
