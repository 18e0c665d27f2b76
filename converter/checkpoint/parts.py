"""Tells from the files beside it whether a file is only a part of a model."""

import json
import os
from contextlib import suppress

from ..common.errors import ConverterError
from ..common.remarks import Code, Remark
from ..common.text import first_few
from ..formats import shards
from ..formats.checkpoint import Checkpoint
from ..formats.file_names import MODEL_FILES, index_of
from ..registry import words
from ..storage.folders import Folder
from ..tensors.boxes import Shape
from ..tensors.differences import looks_equal
from .selection import select


def is_one_shard(name: str, folder: Folder) -> bool:
    """Return whether a file's name, or a usual index beside it, makes it one of several shards."""
    if len(shards.sibling_shards(name)) > 1:
        return True
    if name in MODEL_FILES:
        return False
    if (index := index_of(name)) and index.endswith(".json"):
        indexes = [index]
    else:  # listing the folder would cost a batch too much
        ending = f"{os.path.splitext(name)[1]}.index.json"
        indexes = [index for index in MODEL_FILES if "." in name and index.endswith(ending)]
    for blob in filter(None, map(folder.file, indexes)):
        with suppress(ValueError, LookupError, TypeError, AttributeError, ConverterError):
            places = json.loads(blob.read_all())["weight_map"].values()
            files = {
                file for place in places for file in ([place] if isinstance(place, str) else place)
            }
            if name in files and len(files) > 1:
                return True
    return False


def about_a_shard(name: str) -> Remark:
    """Return the remark on a file that is one of a model's shards."""
    text = f"{name} is one shard of a model, and lacks the tensors of the others."
    return Remark(Code.PARTIAL_MODEL, text, [name], "Name its folder to read them all.")


def about_a_rank(name: str, others: list[str], is_whole: bool) -> Remark:
    """Return the remark on a file whose `others` are named as further ranks of the same run."""
    beside = f"{name} has {first_few(others, 3)} beside it"
    if is_whole:
        return Remark(Code.SOURCE, f"{beside}, with the same weights.", [name])
    return Remark(
        Code.PARTIAL_MODEL,
        f"{beside}, with other weights, so it may be only a part of the model.",
        [name],
        "Join the ranks with the tool that saved them. For FSDP's, name their folder.",
    )


def are_replicas(first: Checkpoint, second: Checkpoint) -> bool:
    """Return whether two ranks hold the same weights, as those of a data-parallel run do."""
    ours, theirs = (select(rank, None).tensors for rank in (first, second))
    return ours.keys() == theirs.keys() and all(
        words.is_statistic(name) or looks_equal(tensor, theirs[name])
        for name, tensor in ours.items()
    )


def are_other_models(first: Checkpoint, second: Checkpoint) -> bool:
    """Return whether two numbered saves differ in names or shapes, as no run's saves do."""
    try:
        return _shapes(first) != _shapes(second)
    except ConverterError:
        return False  # it holds several models, which is asked about later


def _shapes(checkpoint: Checkpoint) -> dict[str, Shape]:
    tensors = select(checkpoint, None).tensors
    return {n: t.shape for n, t in tensors.items() if n not in checkpoint.training_state}
