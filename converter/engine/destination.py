"""What DST means: the format, the files that it stands for, and whether they may be written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..core.errors import OutputError, UsageError
from ..core.options import Options
from ..formats import registry
from ..formats.model_folder import MODEL_FILES
from ..mapping.subject import Target

_NUMBERED = re.compile(r"-\d{5}-of-\d{5}")
_BESIDE = re.compile(rf"(\.index|\.index\.json|\.data{_NUMBERED.pattern})?")


class Destination:
    """Files are written into `folder`; the weights are `name` there."""

    def __init__(self, path: str, options: Options) -> None:
        if not path or "\0" in path or "://" in path:
            raise UsageError(f"'{path}' is not a local path to write to.")
        self.path, self.force, self.fsync = path, options.force, options.fsync
        self.written: list[str] = []  # the files and folders that were put in place
        self.format = registry.by_name(options.to) if options.to else registry.by_suffix(path)
        self.is_hub = (options.to or "").strip().lower() in registry.HUB_SPELLINGS
        self.shard_bytes = options.shard_bytes
        if self.shard_bytes and not self.format.shardable:
            raise UsageError(
                f"{self.format.name} has no shards.",
                "--max-shard-size works for safetensors, torch and paddle.",
            )
        if path.lower().endswith(".keras"):
            raise UsageError(
                f"{path}: a .keras archive holds a model's code as well as its weights.",
                "Write a .weights.h5, and call load_weights on your model.",
            )
        has_suffix = path.lower().endswith(self.format.suffixes or "\0")
        wants_folder = path.endswith(("/", os.sep)) or (
            not has_suffix and (os.path.isdir(path) or self.is_hub or bool(self.shard_bytes))
        )
        self.is_folder = self.format.is_folder or (wants_folder and bool(self.format.in_folder))
        parent, self.entry = os.path.split(os.path.abspath(path))
        if self.format.name == "tensorflow" and not self.is_folder:
            self.entry = self.entry.removesuffix(".index")
        self.parent = parent
        self.name = self.entry
        if self.is_folder and not self.format.is_folder:
            self.name = f"{self.entry}/{self.format.in_folder}"

    @property
    def target(self) -> Target:
        convention = self.format.convention
        return Target(
            "keras3"
            if self.format.name == "keras" and self.name.endswith(".weights.h5")
            else convention,
            "transformers" if self.is_hub else None,
            shares_tensors=self.format.name != "safetensors",
        )

    @property
    def location(self) -> str:
        return os.path.join(self.parent, self.entry)

    def replaced(self) -> list[str]:
        """What an earlier output of this name left, all of which must go. Other files stay."""
        location = self.location
        if self.is_folder and os.path.isdir(location):
            return [
                os.path.join(location, n)
                for n in os.listdir(location)
                if self._is_weights(location, n)
            ]
        if self.is_folder or not (self.format.shardable or self.format.name == "tensorflow"):
            return [location] if os.path.lexists(location) else []
        stem = os.path.splitext(self.entry)[0]
        names = os.listdir(self.parent) if os.path.isdir(self.parent) else []
        return [
            os.path.join(self.parent, name)
            for name in names
            if name.startswith(stem) and _is_part(name, self.entry)
        ]

    def _is_weights(self, folder: str, name: str) -> bool:
        if self.format.is_folder:
            is_variable = all(
                os.path.isfile(os.path.join(folder, name, n)) for n in ("meta", "out")
            )
            return is_variable or name in ("pickled_data", "snapshot_done", "model.mlir")
        return _is_part(name, self.format.in_folder)

    def check(self, sources: Iterable[str] = ()) -> None:
        """Refuse before any work is done."""
        doomed, location = self.replaced(), self.location
        self.protect(sources, [*doomed, *([location] if self.is_folder else [])])
        is_occupied = self.is_folder and os.path.isdir(location) and os.listdir(location)
        if (doomed or is_occupied) and not self.force:
            raise self.exists(self.path if is_occupied or location in doomed else doomed[0])
        if (
            os.path.exists(location)
            and not os.path.isfile(location)
            and not (self.is_folder and os.path.isdir(location))
        ):
            what = "a folder" if os.path.isdir(location) else "not a regular file"
            raise OutputError(f"{self.path}: it exists, and is {what}.", "Name a file to write.")

    def shadowed_by(self) -> list[str]:
        """Other weights in the folder, which a loader might take instead of ours."""
        if not self.is_folder:
            return []
        present = [
            name for name in MODEL_FILES if os.path.exists(os.path.join(self.location, name))
        ]
        return [name for name in present if not _is_part(name, self.format.in_folder)]

    def exists(self, path: str) -> OutputError:
        return OutputError(
            f"{path}: it already exists.", "Pass --force to replace it, or pick another name."
        )

    def protect(self, sources: Iterable[str], paths: list[str]) -> None:
        """No path may be a source file, or the folder that directly holds one."""
        doomed = {_inode(path) for path in paths} - {None}
        files = set(sources) if doomed else set()
        if any(_inode(path) in doomed for path in files | set(map(os.path.dirname, files))):
            raise OutputError(
                f"{self.path}: it is the source, or holds it. A source is never changed.",
                "Pick another name for the output.",
            )


def _is_part(name: str, whole: str) -> bool:
    """The file itself, its index or data, or one of its shards."""
    stem, suffix = os.path.splitext(whole)
    if name.startswith(whole) and _BESIDE.fullmatch(name, len(whole)):
        return True
    has_ends = name.startswith(stem) and name.endswith(suffix)
    return has_ends and bool(_NUMBERED.fullmatch(name, len(stem), len(name) - len(suffix)))


def _inode(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
