"""Fits an adapter's names to its base's, whose file may have one prefix more or less."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping

from ....common.names import NUMBER
from ....formats.adapters.adapter import Adapter


def weight_of(layer: str, names: Collection[str]) -> str:
    """An attention module holds its three projections itself."""
    fused = f"{layer}.in_proj_weight"
    return fused if fused in names else f"{layer}.weight"


def fitted(adapter: Adapter, names: Collection[str]) -> tuple[Adapter, str]:
    """The adapter under the base's names, and the trunk's prefix if the base's file lacks it."""
    layers = [update.layer for update in adapter.updates]

    def found(prefixes: tuple[str, str]) -> int:
        return sum(weight_of(_moved(layer, *prefixes), names) in names for layer in layers)

    removed, added = max(_prefixes(layers, names), key=found)

    def respelled(name: str) -> str:
        moved = _moved(name, removed, added)
        return moved if removed or moved in names or f"{moved}.weight" in names else name

    return _renamed(adapter, respelled), removed


def _prefixes(layers: list[str], names: Collection[str]) -> Iterator[tuple[str, str]]:
    """What to remove from the adapter's names, and what to put there."""
    yield "", ""
    for first in dict.fromkeys(layer.partition(".")[0] for layer in layers):
        yield f"{first}.", ""
    ending = f".{layers[0]}.weight"
    yield from (("", name[: 1 - len(ending)]) for name in names if name.endswith(ending))


def _moved(name: str, removed: str, added: str) -> str:
    return added + name.removeprefix(removed)


def _renamed(adapter: Adapter, respelled: Callable[[str], str]) -> Adapter:
    return adapter._replace(
        updates=[update._replace(layer=respelled(update.layer)) for update in adapter.updates],
        shared={respelled(name): tensor for name, tensor in adapter.shared.items()},
        copies={respelled(name): tensor for name, tensor in adapter.copies.items()},
    )


def skipped_layer(adapter: Adapter, names: Mapping[str, object]) -> str | None:
    """A layer that the adapter's config targets in every block, and that it has no update for."""
    adapted = {f"{update.layer}.weight" for update in adapter.updates}
    endings = tuple(f".{target}.weight" for target in adapter.targets if "." not in target)
    families = {NUMBER.sub("#", name) for name in adapted if name.endswith(endings)}
    for name in names:
        is_changed = name in adapted or name in adapter.copies
        if not is_changed and name.endswith(endings) and NUMBER.sub("#", name) in families:
            return name
    return None
