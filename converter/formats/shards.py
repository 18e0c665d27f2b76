"""A model cut into several files, with a JSON index that says which tensor lies where."""

import json
import re
from collections.abc import Callable
from typing import TypedDict

from ..common import limits
from ..common.errors import SourceError, listed
from ..common.json_data import json_record
from ..storage.folders import Folder
from ..storage.output import Output
from ..tensors.blobs import Blob
from ..tensors.tensor import Tensor
from .checkpoint import Checkpoint
from .source import Source

SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5,6})(\..*)", re.DOTALL)
KERAS_SHARD = re.compile(r"(.*)_(\d{5})\.weights\.h5", re.DOTALL)


class _ShardIndex(TypedDict):
    weight_map: dict[str, str]


def places_in(index: Blob) -> dict[str, str]:
    """Return the file that holds each tensor, as an index lists them."""
    return json_record(_ShardIndex, index.read_all(), index.label)["weight_map"]


def is_index(source: Source) -> bool:
    """By its name, or by the key `weight_map` near its start."""
    return source.name.endswith(".json") and (
        ".index." in source.name or b'"weight_map"' in source.head
    )


def read_indexed(
    source: Source, folder: Folder, read: Callable[[Source], Checkpoint]
) -> Checkpoint:
    """All the shards that an index lists, as one checkpoint."""
    places = places_in(source.file)
    limits.ENTRIES.check(source.label, len(places))
    checkpoint = read_all(list(dict.fromkeys(places.values())), source, folder, read)
    if missing := [
        f"{name} ({file})" for name, file in places.items() if name not in checkpoint.tree
    ]:
        raise SourceError(
            f"{source.label}: it lists tensors that are missing from their shards:\n"
            f"{listed(missing)}",
            "The index and the shards come from different saves. Get all of them again.",
        )
    return checkpoint


def sibling_shards(name: str) -> list[str]:
    """The names of a whole set, from that of any one shard; none for another name."""
    match = SHARD.fullmatch(name)
    if match is None or match[4] == ".gguf":  # its reader finds the others itself
        return []
    return [f"{match[1]}-{n:05}-of-{match[3]}{match[4]}" for n in range(1, int(match[3]) + 1)]


def read_all(
    files: list[str], source: Source, folder: Folder, read: Callable[[Source], Checkpoint]
) -> Checkpoint:
    """These files as one checkpoint. No two may hold the same tensor."""
    blobs = [folder.need(file, source.label) for file in files]
    first, *rest = (read(Source(b, file, folder, source.spool)) for file, b in zip(files, blobs))
    for shard in rest:
        if twice := first.tree.keys() & shard.tree.keys():
            raise SourceError(
                f"{source.label}: two shards hold '{min(twice)}'.",
                "They come from different saves, or from a tensor-parallel one. Merge them first.",
            )
        first.tree.update(shard.tree)
        first.paths += shard.paths
        first.code |= shard.code
        if first.convention == first.assumed_convention and shard.convention:
            first.convention = shard.convention  # only some of MLX's shards may show it
        first.restore = first.restore or shard.restore
        limits.ENTRIES.check(source.label, len(first.tree))
    return first


def write_sharded(
    tensors: dict[str, Tensor], most: int, output: Output, write: Callable[..., None]
) -> None:
    """Shards named as transformers names them. A model that fits in one gets no index."""
    groups: list[dict[str, Tensor]] = [{}]
    size = 0
    for name, tensor in tensors.items():
        if groups[-1] and size + tensor.nbytes > most:
            groups.append({})
            size = 0
        groups[-1][name] = tensor
        size += tensor.nbytes
    if len(groups) == 1:
        write(tensors, output)
        return
    folder, slash, file = output.name.rpartition("/")
    stem, dot, suffix = file.rpartition(".") if "." in file else (file, "", "")
    places = {}
    for number, group in enumerate(groups, 1):
        name = f"{stem}-{number:05}-of-{len(groups):05}{dot}{suffix}"
        write(group, output.beside(folder + slash + name))
        places.update(dict.fromkeys(group, name))
    total = sum(tensor.nbytes for tensor in tensors.values())
    index = {"metadata": {"total_size": total}, "weight_map": places}
    output.file(f"{output.name}.index.json").write(json.dumps(index, indent=2).encode())
