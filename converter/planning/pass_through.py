"""Plans in which names and values pass through, as they are or by a file of rules."""

from __future__ import annotations

from ..common.names import split_leaf, unwrapped
from ..common.remarks import Code, Remark
from ..tensors.values import Value
from .draft import Draft
from .plan import LayerPair, Probe


def unchanged(values: dict[str, Value], draft: Draft) -> Draft:
    """Fill an empty draft with the values as they are."""
    draft.outputs = dict(values)
    draft.remarks += _about_wrappers(list(values))
    draft.layers = layers_by_name(draft)
    return draft


def _about_wrappers(names: list[str]) -> list[Remark]:
    """Names pass through as they are, but a plain model would not load these."""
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
    """With no knowledge of layers, the tensors that share a parent are taken for one."""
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
