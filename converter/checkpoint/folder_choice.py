"""Which checkpoint a folder means: a model's weights, a run's latest save, or a question."""

import json
import re
from typing import NamedTuple

from ..common.errors import SourceError, listed
from ..common.questions import question
from ..common.text import decode, flag
from ..formats.checkpoint import JOIN_THEM
from ..formats.file_names import (
    ADAPTER_FILES,
    MODEL_FILES,
    SAVE_MARKERS,
    index_of,
    looks_like_weights,
)
from ..formats.shards import SHARD
from ..storage.folders import Folder
from . import series
from .parallel import ranks


def saves(folder: Folder, depth: int = 0) -> list[str]:
    """The entries that may be checkpoints, with a set of shards counted once."""
    entries = [name for name in folder.names() if not name.startswith((".", "__"))]
    files = [name for name in entries if folder.file(name)]
    found: list[str] = []
    for name in entries:
        child, shard = folder.child(name), SHARD.fullmatch(name)
        if isinstance(child, Folder):
            marked = any(child.file(marker) for marker in SAVE_MARKERS)
            is_save = marked or bool(depth < 3 and saves(child, depth + 1))
        elif name.endswith(".h5") and (index := index_of(name)):
            is_save = index not in files
        elif shard:
            earlier = [SHARD.fullmatch(other) for other in found]
            is_save = f"{shard[1]}{shard[4]}.index.json" not in files and not any(
                other and other.group(1, 3, 4) == shard.group(1, 3, 4) for other in earlier
            )
        else:
            is_save = looks_like_weights(name)
        if is_save:
            found.append(name)
    if not found and "checkpoint" in files and not any(".data-" in name for name in files):
        return ["checkpoint"]  # Ray's name for it
    return found or (entries if depth == 0 and len(entries) == 1 else [])


class FolderChoice(NamedTuple):
    """The entry of a folder that is read."""

    name: str
    note: str = ""  # why, where there was a choice
    earlier: str = ""  # the save before it, where it is the last of a series


def choose(folder: Folder, found: list[str]) -> FolderChoice:
    """Of its `saves`: the only one, the usual model file, or the last of a run. Or else it asks."""
    if len(found) == 1:
        return FolderChoice(found[0])
    for name in (*MODEL_FILES, *ADAPTER_FILES, "model.onnx"):
        if name in found:
            others = ", ".join(other for other in found if other != name)
            return FolderChoice(name, f"Read {name}; the folder also holds {others:.200}.")
    if (latest := _latest(folder)) in found:
        return FolderChoice(latest, f"Read {latest}, which the run marks as its latest save.")
    runs = series.among(name for name in found if not ranks.is_rank(name))
    if len(runs) == 1 and (in_order := series.by_step(runs[0])):
        *_, earlier, latest = in_order
        others = ", ".join(name for name in found if name not in runs[0])
        note = f"Read {latest}, the highest-numbered of {len(runs[0])} checkpoints."
        note += f" The folder also holds {others:.200}." if others else ""
        return FolderChoice(latest, note, earlier)
    if not found:
        if data := next((name for name in folder.names() if ".data-" in name), None):
            return FolderChoice(data)  # its reader names the missing index
        what = "no checkpoint was found in it" if folder.names() else "it is empty"
        raise SourceError(f"{folder.label}: {what}.", "Name the weights file itself.")
    if all(map(ranks.is_rank, found)):
        raise SourceError(
            f"{folder.label}: it holds several checkpoints, the ranks of one parallel model:\n"
            f"{listed(found)}",
            JOIN_THEM,
        )
    raise which_one(folder, found)


def which_one(folder: Folder, found: list[str]) -> SourceError:
    """Return the error that asks which of a folder's checkpoints to read."""
    answers = (flag("select", name) for name in found)
    return SourceError(
        f"{folder.label}: it holds several checkpoints:\n{listed(found)}",
        f"Name one of them, or pass --select {found[0]}",
    ).asking(question("The folder", "which checkpoint to read", answers))


def _latest(folder: Folder) -> str:
    """DeepSpeed and Megatron each keep a small file that names a save."""
    for name in ("latest", "latest_checkpointed_iteration.txt"):
        if (blob := folder.file(name)) and blob.size < 256:
            text = decode(blob.read_all()).text.strip()
            return f"iter_{text:0>7}" if text.isdecimal() and name != "latest" else text
    return ""


def home_of_ranks(folder: Folder, parent: Folder | None) -> Folder:
    """Where a run's config and tokenizer lie: verl has a subfolder, and Trainer the one above."""
    above = parent if parent and parent.file("latest") else None
    for place in (folder, folder.child("huggingface"), above):
        if isinstance(place, Folder) and place.file("config.json"):
            return place
    return folder


def module_folders(folder: Folder) -> list[str]:
    """The subfolders that hold the later stages of a sentence-transformers model."""
    if (blob := folder.file("modules.json")) is None:
        return []
    try:
        paths = [module["path"] for module in json.loads(blob.read_all())]
    except (ValueError, TypeError, LookupError, RecursionError):
        return []  # some other program's file
    return [path for path in paths if isinstance(path, str) and re.fullmatch(r"\w[\w.-]*", path)]


def provenance(folder: Folder) -> dict[str, str]:
    """What a training run left beside its checkpoints."""
    found = {}
    if commits := [name[8:] for name in folder.hidden_names() if name.startswith(".commit-")]:
        found["commit"] = ", ".join(commits)
    if name := next(filter(folder.file, ("config.yml", "config.yaml")), None):
        found["config_file"] = name  # only its name, since it may hold keys and reports are shared
    return found
