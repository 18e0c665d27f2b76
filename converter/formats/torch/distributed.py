"""torch.distributed.checkpoint: `.metadata` places each chunk, and a chunk is a torch file."""

from collections.abc import Callable
from typing import Any

from ...common import limits
from ...common.errors import SourceError
from ...tensors import views
from ...tensors.tensor import checked_shape
from ..pickles.parser import Pickle
from ..source import Source


def _size(node: Any) -> tuple[int, ...]:
    return tuple(node.arguments[0])  # a torch.Size


def read_distributed(source: Source, read_tree: Callable[[Source], Any]) -> dict[Any, Any]:
    """The tree, with each tensor put together from its chunks."""
    index = source.members.need(".metadata", source.label)
    metadata = Pickle(index).root.state
    places = {}
    for key, place in metadata["storage_data"].items():
        offset = key.state.get("offset")
        places[key.state["fqn"], offset and _size(offset)] = place.state

    def item(name: str, offset: tuple[int, ...] | None) -> Any:
        place = places[name, offset]
        if place.get("transform_descriptors"):
            raise SourceError(
                f"{source.label}: its chunks are compressed or encrypted by an extension.",
                "Save it again without _extensions.",
            )
        file = source.members.need(place["relative_path"], index.label)
        return read_tree(
            Source(file.window(place["offset"], place["length"]), "", None, source.spool)
        )

    tree: dict[Any, Any] = {}
    for name, entry in metadata["state_dict_metadata"].items():
        if entry.name.endswith("TensorStorageMetadata"):
            origins = dict.fromkeys(
                _size(chunk.state["offsets"]) for chunk in entry.state["chunks"]
            )
            shape = checked_shape(_size(entry.state["size"]), index.label)
            value = views.tile(shape, [(origin, item(name, origin)) for origin in origins])
        else:
            value = item(name, None)
        *parents, leaf = (metadata.get("planner_data") or {}).get(name, (name,))
        limits.NESTING.check(index.label, len(parents))
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[leaf] = value
    return tree
