"""Fits an adapter's names to its base's.

The base's file may have one prefix more or less, and transformers may rename it as it loads.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from ....common.names import NUMBER
from ....common.records import Config
from ....formats.lora.adapter import Adapter
from ....registry import loading
from ....tensors.tensor import Tensor
from .loaded import Loaded


class Fit(NamedTuple):
    """An adapter and a base that use the same names."""

    adapter: Adapter
    base: Loaded
    trunk_prefix: str  # where the base's file lacks it
    missing: int  # tensors that the adapter changes, and that the base lacks


def weight_of(layer: str, names: Collection[str]) -> str:
    """Return the name of a layer's weight. An attention module holds its projections itself."""
    fused = f"{layer}.in_proj_weight"
    return fused if fused in names else f"{layer}.weight"


def fitted(adapter: Adapter, base: Mapping[str, Tensor], config: Config) -> Fit:
    """Return the spelling under which the base has the most of the adapter's tensors."""
    best = _with_prefix(adapter, Loaded(base, ()))
    for steps in loading.steps_by_class(config) if best.missing else ():
        loaded = Loaded(base, steps)
        # An adapter from transformers 4 is renamed on loading, as its base is.
        for spelled in (adapter, adapter.renamed(loaded.renamed)):
            best = min(best, _with_prefix(spelled, loaded), key=lambda fit: fit.missing)
            if not best.missing:
                return best
    return best


def _with_prefix(adapter: Adapter, base: Loaded) -> Fit:
    names, fits = base.tensors, []
    for removed, added in _prefixes(adapter, names):
        moved = adapter.renamed(partial(_moved, removed, added, names))
        missing = sum(not any(name in names for name in choice) for choice in _wanted(moved, names))
        fits.append(Fit(moved, base, removed, missing))
    return min(fits, key=lambda fit: fit.missing)


def _wanted(adapter: Adapter, names: Collection[str]) -> Iterator[list[str]]:
    """Yield, for each tensor that the adapter changes, the names that it may have."""
    for update in adapter.updates:
        yield [weight_of(update.layer, names)]
    for choices in adapter.of_parameters:
        yield [update.layer for update in choices]
    for name in (*adapter.shared, *adapter.copies, *adapter.rows):
        yield [name]


def _prefixes(adapter: Adapter, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield what to remove from the adapter's names, and what to put there."""
    yield "", ""
    wanted = [choice[0] for choice in _wanted(adapter, names)]
    for first in dict.fromkeys(name.partition(".")[0] for name in wanted):
        yield f"{first}.", ""
    ending = f".{wanted[0]}"
    yield from (("", name[: 1 - len(ending)]) for name in names if name.endswith(ending))


def _moved(removed: str, added: str, names: Collection[str], name: str) -> str:
    moved = added + name.removeprefix(removed)
    is_in_base = moved in names or weight_of(moved.removesuffix(".weight"), names) in names
    return moved if removed or is_in_base else name


def skipped_layer(adapter: Adapter, names: Mapping[str, object]) -> str | None:
    """Return a layer that the config targets in every block, and that has no update."""
    adapted = {f"{update.layer}.weight" for update in adapter.updates}
    endings = tuple(f".{target}.weight" for target in adapter.targets if "." not in target)
    families = {NUMBER.sub("#", name) for name in adapted if name.endswith(endings)}
    for name in names:
        is_changed = name in adapted or name in adapter.copies
        if not is_changed and name.endswith(endings) and NUMBER.sub("#", name) in families:
            return name
    return None
