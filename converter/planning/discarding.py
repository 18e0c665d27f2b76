"""Decides when to suggest leaving a tensor out, and lists the weights that a plan leaves out."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from itertools import combinations_with_replacement
from typing import TypeVar

from ..registry import words
from ..tensors.operations import CutRows
from ..tensors.tensor import Tensor
from .draft import Draft

Sized = TypeVar("Sized", bound=Hashable)
MERGE_FIRST = (
    "It changes another weight, so merge it into that first, as --merge-lora and --dequantize do"
)
WRITE_A_MAPPING = "say how they relate in a mapping file (docs/mappings.md)"
_MOST_SIZES = 24  # beyond that many, any size is some sum


def changes_a_weight(name: str) -> bool:
    """Return whether a tensor modifies another weight, as a LoRA matrix or a scale does."""
    return bool(re.search(words.vocabulary()["modifiers"], name))


def counterparts(
    sizes: Mapping[Sized, int], other: Mapping[Sized, int]
) -> dict[Sized, list[Sized]]:
    """Return, for each unpaired tensor, those of the other side that may hold its values.

    That is one of the same size, parts that add up to it, or a whole that it is a part of.
    """
    found = {key: _parts(size, other) for key, size in sizes.items()}
    for whole, size in other.items():
        for size_of_part in {sizes[key] for key in _parts(size, sizes)}:
            found.update({k: [whole] for k in sizes if sizes[k] == size_of_part and not found[k]})
    return {key: partners for key, partners in found.items() if partners}


def _parts(size: int, sizes: Mapping[Sized, int]) -> list[Sized]:
    held = Counter(part_size for part_size in sizes.values() if 0 < part_size <= size)
    sums = [
        [part_size] * (size // part_size)
        for part_size in sorted(held, reverse=True)
        if size % part_size == 0
    ]
    if len(held) <= _MOST_SIZES:
        mixed = (c for count in (2, 3) for c in combinations_with_replacement(held, count))
        sums += [list(parts) for parts in mixed if sum(parts) == size]
    for wanted in map(Counter, sums):
        if wanted <= held:
            return [
                k
                for part_size, n in wanted.items()
                for k in [k for k in sizes if sizes[k] == part_size][:n]
            ]
    return []


def drop_advice(names: Collection[str], advice: str) -> str:
    """Return `advice` to use --drop, unless dropping a tensor would silently harm the model."""
    needed = next(filter(changes_a_weight, names), None)
    return f"Keep '{needed}'. {MERGE_FIRST}." if needed else advice


def discarded(draft: Draft, tensors: Mapping[str, Tensor], state: Collection[str]) -> list[str]:
    """Return the source's trained tensors whose values the output lacks, wholly or in part."""
    cut = [s for v in draft.outputs.values() if v.has(CutRows) for s in v.sources]
    if not draft.dropped:
        return cut
    kept = {tensors[s].identity for v in draft.outputs.values() for s in v.sources if s in tensors}
    copies = {source for equality in draft.equalities for source in equality.second.sources}
    copies |= draft.made_by_model
    lost = [
        name
        for name in draft.dropped
        if name in tensors and name not in state and name not in copies
        if tensors[name].identity not in kept and not words.is_buffer(name, tensors[name])
    ]
    return lost + cut
