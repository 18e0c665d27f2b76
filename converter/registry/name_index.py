"""The index of the built-in layouts, so that a conversion parses only those that may fit.

It gives each layout two anchors: names, with their numbers masked, that every file of the layout
has and that few other layouts have. `python -m tools.index` writes it.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from ..common.names import NUMBER
from ..common.records import Json
from . import documents, patterns
from .layouts import Layout, Variant

PATH = os.path.join(documents.BUILT_IN, "index.json")
_ANCHORS = 2  # either finds the layout, so that a file that has lost a tensor is still known


@cache
def stored() -> Json:
    """`anchors` lists layouts by masked name, `types` architectures by model type."""
    with open(PATH, "rb") as file:
        return dict(json.load(file))


def _masked(name: str) -> str:
    """Keras leaves the count off the first layer of a class, so counts are left off all."""
    return NUMBER.sub("#", name).replace("_#", "")


def layouts_with(names: Iterable[str]) -> set[str]:
    """The layouts, as ARCH/LAYOUT, that have an anchor at the end of one of these names."""
    anchors, found = stored()["anchors"], set()
    for name in {_masked(mask) for mask in patterns.masks_of(names)}:
        for start in (0, *(cut.end() for cut in re.finditer("[./]", name))):
            found.update(anchors.get(name[start:], ()))
    return found


def _certain_names(variant: Variant) -> set[str]:
    """The masked names that each file of a variant has, whatever its prefix and its spelling."""
    ties, found = variant.architecture.ties, set()
    respelled = [*variant.document.section("respell").values()]
    for binding in variant.bindings:
        module, name = binding.modules[0], binding.rule.name
        is_first = binding.role == next(iter(module.kind.roles)) or binding.role == "mean"
        if variant.requires(module) and is_first and binding.rule.roles[0] not in ties:
            name = name.removeprefix("^").rpartition("{scope}/")[2]
            name = name.removeprefix(variant.tower_of(module.name))
            if not any(spelling.strip("*") in name for spelling in respelled):
                found.add(_masked(patterns.SLOT.sub(r"\g<1>0", name)))
    return found


def built(layouts: Sequence[Layout]) -> Json:
    """The index of these layouts."""
    names = {
        variant: _certain_names(variant) for layout in layouts for variant in layout.variants()
    }
    of_layouts = {(variant.layout, name) for variant, certain in names.items() for name in certain}
    counts = Counter(name for _, name in of_layouts)
    anchors: dict[str, set[str]] = {}
    for variant, certain in names.items():
        # A head's few names are in many models, so numbered names, which lie in the trunk, lead.
        ranked = sorted(certain, key=lambda name: ("#" not in name, counts[name], -len(name), name))
        for name in ranked[:_ANCHORS]:
            anchors.setdefault(name, set()).add(str(variant))
    types: dict[str, set[str]] = {}
    for architecture in {layout.architecture for layout in layouts}:
        for model_type in architecture.model_types:
            types.setdefault(model_type, set()).add(architecture.name)
    return {
        "architectures": sorted({layout.architecture.name for layout in layouts}),
        "anchors": {name: sorted(layout_names) for name, layout_names in sorted(anchors.items())},
        "types": {name: sorted(names) for name, names in sorted(types.items())},
    }
