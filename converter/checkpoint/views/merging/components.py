"""Finds the layers of a diffusion pipeline's LoRA in one of its models, or in a file of several.

kohya joins a name's levels with underscores, and numbers a UNet's blocks either as diffusers does
or as the original code does. Names are compared in one flat spelling, with diffusers' numbers.
"""

import os
import re
from collections.abc import Collection, Mapping
from math import prod

from ....common.errors import SourceError
from ....common.remarks import Code, Remark
from ....formats.checkpoint import Checkpoint
from ....formats.lora.adapter import Adapter, Update
from ....tensors.tensor import Tensor
from .layers import other_base

_BLOCK = re.compile(r"(input_blocks|output_blocks)_(\d+)_(\d)_(.+)|middle_block_(\d)_(.+)")
_OF_A_RESNET = {
    "in_layers_2": "conv1", "out_layers_3": "conv2", "emb_layers_1": "time_emb_proj",
    "skip_connection": "conv_shortcut",
}  # fmt: skip
_OUTER = {
    "input_blocks_0_0": "conv_in", "out_2": "conv_out", "time_embed_0": "time_embedding_linear_1",
    "time_embed_2": "time_embedding_linear_2", "label_emb_0_0": "add_embedding_linear_1",
    "label_emb_0_2": "add_embedding_linear_2",
}  # fmt: skip
_STAGE = 3  # of the original's blocks: two resnets and a sampler down, or three resnets up


def placed(adapter: Adapter, base: Mapping[str, Tensor], source: Checkpoint, label: str) -> Adapter:
    """Return the updates that belong to the base, under its names. A remark names the others."""
    updates: list[Update] = []
    trees = _layers_by_prefix(base)
    problems, prefixes = {}, {}
    for component in dict.fromkeys(update.component for update in adapter.updates):
        its_updates = [update for update in adapter.updates if update.component == component]
        misses = {prefix: _misses(its_updates, layers, base) for prefix, layers in trees.items()}
        nearest = min(misses, key=lambda prefix: len(misses[prefix]))
        if misses[nearest]:
            problems[component] = f"the base has no '{misses[nearest][0]}' of that shape"
        else:
            prefixes[component] = nearest
    if len(set(prefixes.values())) < len(prefixes):
        prefixes = _by_folder(prefixes, source, label)
    # A prefix shows a file of the whole pipeline, which must take all of the adapter.
    if not prefixes or (problems and any(prefixes.values())):
        raise other_base(label, next(iter(problems.values())), "")
    for update in adapter.updates:
        if update.component in prefixes:
            layers = trees[prefixes[update.component]]
            updates.append(update._replace(layer=layers[_flat(update.layer)]))
    if others := sorted({update.component for update in adapter.updates} - prefixes.keys()):
        text = (
            f"The adapter also changes the pipeline's {' and '.join(others)}. Convert that model "
            "with the same --merge-lora."
        )
        source.remarks.append(Remark(Code.LEFT_OUT, text, others))
    return adapter._replace(updates=updates)


def _by_folder(prefixes: Mapping[str, str], source: Checkpoint, label: str) -> dict[str, str]:
    """Two of a pipeline's models may have the same shapes, but each has a folder of its name."""
    folder = os.path.basename(os.path.abspath(source.folder.label if source.folder else ""))
    if folder not in prefixes:
        raise SourceError(
            f"{label}: its parts for {' and '.join(prefixes)} fit the base alike.",
            "Keep the base in a folder that has one of those names, as its pipeline does.",
        )
    return {folder: prefixes[folder]}


def _misses(
    updates: list[Update], layers: Mapping[str, str], base: Mapping[str, Tensor]
) -> list[str]:
    missed = []
    for update in updates:
        weight = base.get(f"{layers.get(_flat(update.layer))}.weight")
        sides = update.up.shape[0], prod(update.down.shape[1:])
        if weight is None or (weight.shape[0], prod(weight.shape[1:])) != sides:
            missed.append(update.layer)
    return missed


def _layers_by_prefix(names: Collection[str]) -> dict[str, dict[str, str]]:
    """Return the layers by their flat names, below each prefix that a pipeline's file may have."""
    trees: dict[str, dict[str, str]] = {"": {}}
    for layer in (name.removesuffix(".weight") for name in names if name.endswith(".weight")):
        trees[""][_flat(layer)] = layer
        if found := re.match(r".*?(diffusion_model|\.transformer)\.", layer):
            trees.setdefault(found[0], {})[_flat(layer[found.end() :])] = layer
    return trees


def _flat(layer: str) -> str:
    name = layer.replace(".", "_").removeprefix("text_model_")  # transformers 5 drops that level
    if name in _OUTER or not (found := _BLOCK.fullmatch(name)):
        return _OUTER.get(name, name)
    side, number, place, rest, middle_place, middle_rest = found.groups()
    if middle_place:
        kind = "attentions_0" if middle_place == "1" else f"resnets_{int(middle_place) // 2}"
        return f"mid_block_{kind}_{_OF_A_RESNET.get(middle_rest, middle_rest)}"
    way = "down" if side == "input_blocks" else "up"
    block, at = divmod(int(number) - (way == "down"), _STAGE)
    if rest in ("op", "conv"):
        return f"{way}_blocks_{block}_{way}samplers_0_conv"
    kind = "resnets" if place == "0" else "attentions"
    return f"{way}_blocks_{block}_{kind}_{at}_{_OF_A_RESNET.get(rest, rest)}"
