"""What earlier runs did, so that the next does only what is missing.

The file is a line with its version, and then a line of JSON for each event. A later line overrides
an earlier one, and a line that `kill -9` cut short is ignored. An output is claimed before it is
written: whatever lies at a claimed path is the batch's own, and may be replaced.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from ..core.errors import OutputError, UsageError
from ..core.locks import try_lock
from ..core.names import is_url
from ..core.version import VERSION as RELEASE
from . import places
from .items import PATH_OPTIONS, Item

NAME = ".weightferry-batch.jsonl"
VERSION = 1
_NO_EFFECT = ("force", "dry_run", "fsync")


class State:
    def __init__(self, folder: str) -> None:
        self._folder, self._path = folder, places.join(folder, NAME)
        self.records: dict[str, dict[str, Any]] = {}
        self.lock: int | None = None
        self._saved_at = 0.0

    def key(self, destination: str) -> str:
        return (
            places.relative(destination, self._folder)
            if places.is_inside(destination, self._folder)
            else places.normal(destination)
        )

    def path(self, key: str) -> str:
        return places.join(self._folder, key)

    def acquire(self) -> None:
        """Workers inherit the lock, so it lasts until those of a killed run have gone too."""
        if is_url(self._folder):
            return
        try:
            os.makedirs(self._folder, exist_ok=True)
            self.lock = os.open(self._folder, os.O_RDONLY)
        except OSError as error:
            raise OutputError(f"{self._folder}: cannot write there: {error.strerror}.") from None
        for _ in range(60):
            if try_lock(self.lock):
                return
            time.sleep(0.05)
        raise OutputError(
            f"{self._folder}: another batch is writing there.",
            "Wait for it, or pick another --out.",
        )

    def release(self) -> None:
        if self.lock is not None:
            os.close(self.lock)

    def load(self) -> None:
        lines = []
        for line in self._read().splitlines():
            with suppress(ValueError):
                lines.append(json.loads(line))
        lines = [line for line in lines if isinstance(line, dict)]
        if lines and lines[0].get("version", VERSION) != VERSION:
            raise UsageError(
                f"{self._path}: version {lines[0]['version']} is unknown.", "Upgrade weightferry."
            )
        self.records = {
            line["output"]: line for line in lines if isinstance(line.get("output"), str)
        }

    def _read(self) -> bytes:
        with suppress(FileNotFoundError, NotADirectoryError):
            if not is_url(self._path):
                with open(self._path, "rb") as file:
                    return file.read()
            from ..formats import remote

            system, path = remote.filesystem(self._path)
            return bytes(remote.retried(self._path, lambda: system.cat_file(path)))
        return b""

    def is_current(self, item: Item, recipe: str) -> bool:
        record = self.records.get(self.key(item.destination), {})
        files = record.get("files")
        if record.get("recipe") != recipe or not isinstance(files, list):
            return False
        return record.get("stamp") == self._stamp(files)

    def _stamp(self, files: list[str]) -> str:
        return digest([sorted(places.stamps(self.path(name)).values()) for name in files])

    def claim(self, destination: str) -> None:
        key = self.key(destination)
        self.records[key] = {"output": key}

    def finish(self, item: Item, recipe: str, files: Iterable[str]) -> None:
        key, names = self.key(item.destination), [self.key(path) for path in files]
        self.records[key] = {
            "output": key,
            "recipe": recipe,
            "files": names,
            "stamp": self._stamp(names),
        }
        if not is_url(self._path):
            with open(self._path, "a") as file:
                file.write(json.dumps(self.records[key]) + "\n")
        elif time.monotonic() > self._saved_at + 5:  # a store cannot append
            self.save()

    def save(self) -> None:
        lines = [{"version": VERSION}, *(self.records[key] for key in sorted(self.records))]
        content = "".join(json.dumps(line) + "\n" for line in lines)
        self._saved_at = time.monotonic()
        if is_url(self._path):
            from ..formats import remote

            system, path = remote.filesystem(self._path)
            try:
                if "file" in system.protocol:
                    system.makedirs(os.path.dirname(path), exist_ok=True)
                remote.retried(
                    self._path, lambda: system.pipe_file(path, content.encode()), OutputError
                )
            except FileNotFoundError:
                raise OutputError(
                    f"{self._folder}: cannot write there: its bucket does not exist."
                ) from None
            return
        try:
            with open(f"{self._path}.new", "w") as file:
                file.write(content)
            os.replace(f"{self._path}.new", self._path)
        except OSError as error:
            raise OutputError(f"{self._folder}: cannot write there: {error.strerror}.") from None

    @property
    def is_torn(self) -> bool:
        """Whether a run was killed while it saved this."""
        return os.path.exists(f"{self._path}.new")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


class Recipes:
    """A digest of all that an output depends on: its source, its options and its mapping."""

    def __init__(self) -> None:
        from ..mapping.files import BUILT_IN

        self._stamps, self._contents = cache(places.stamps), cache(_contents)
        folders = [
            BUILT_IN,
            *filter(None, os.environ.get("WEIGHTFERRY_MAPPINGS", "").split(os.pathsep)),
        ]
        self._registry = digest([RELEASE, *map(_contents, folders)])

    def of(self, item: Item, files: list[str]) -> tuple[str, int]:
        """The digest, and the size of the source."""
        options = item.options
        stamps = sorted(
            (os.path.basename(n), s) for file in files for n, s in self._stamps(file).items()
        )
        changed = {name: own for name, own in options.changes().items() if name not in _NO_EFFECT}
        for name in changed.keys() & PATH_OPTIONS:
            path, _, function = (
                changed[name].rpartition(":")
                if name.endswith("_model")
                else (changed[name], "", "")
            )
            changed[name] = [
                sorted((self._stamps(path) or self._stamps(f"{path}.index")).values()) or path,
                function,
            ]
        if os.path.lexists(options.mapping):
            changed["mapping"] = self._contents(options.mapping, with_siblings=True)
        return digest([self._registry, sorted(changed.items()), stamps]), sum(
            stamp[0] for _, stamp in stamps
        )


def _contents(path: str, with_siblings: bool = False) -> str:
    total = hashlib.sha256()
    for file in sorted(places.stamps(path)):
        if file == path or file.endswith((".yaml", ".yml")):
            with suppress(OSError), open(file, "rb") as opened:
                total.update(data := opened.read(1 << 23))
                # A layout is read together with the rest of its folder.
                if (
                    with_siblings
                    and file == path
                    and b"rules:" not in data
                    and b"pairs:" not in data
                ):
                    total.update(_contents(os.path.dirname(path) or ".").encode())
    return total.hexdigest()
