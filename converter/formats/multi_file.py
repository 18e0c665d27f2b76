"""Saves that span several files: from any of them to the whole."""

from collections.abc import Callable

from ..storage.folders import Folder
from . import shards
from .checkpoint import Checkpoint
from .known_formats import by_name
from .source import Source


def whole_save(source: Source) -> Source:
    """For a file that cannot be loaded alone, the save that it belongs to."""
    folder = source.parent
    if folder is None or source.blob is None:
        return source
    if source.name == "data.pkl" and isinstance(folder.child("data"), Folder):
        return Source(folder, "", None, source.spool)  # an unpacked torch file
    if source.name == "checkpoint" and by_name("flax").implementation.sniff(source):
        return Source(folder, "", None, source.spool)  # an early save of Orbax's
    if shard := shards.KERAS_SHARD.fullmatch(source.name):
        name = f"{shard[1]}.weights.json"
        if index := folder.file(name):
            return Source(index, name, folder, source.spool)
    return source


def read_index(source: Source, read: Callable[[Source], Checkpoint]) -> Checkpoint | None:
    """The checkpoint that an index of shards stands for; None if `source` is no such index."""
    if source.parent and source.name.endswith(".weights.json"):
        checkpoint: Checkpoint = by_name("keras").implementation.read_sharded(source, source.parent)
        return checkpoint
    if source.parent and shards.is_index(source):
        return shards.read_indexed(source, source.parent, read)
    return None
