"""What earlier runs did, so that the next does only what is missing.

The file is a line with its version, and then a line of JSON for each event. A later line overrides
an earlier one, and a line that `kill -9` cut short is ignored. A line holds an output's
source, and the stamps of the files that were read and written for it. Those files are the batch's
own for as long as their stamps hold. An output is claimed while it is being made.
"""

import json
import os
import time
from contextlib import suppress
from functools import cache

from ..common.errors import OutputError, UsageError
from ..common.names import is_url
from ..common.records import Json
from ..common.report import Report
from ..common.stamps import Stamps
from ..common.system import lock_folder
from ..storage import locations, remote
from .items import Item

NAME = ".weightferry-batch.jsonl"
VERSION = 2


class BatchRecord:
    """The record in one output folder, with a line for each output."""

    def __init__(self, folder: str) -> None:
        self._folder, self._path = folder, locations.join(folder, NAME)
        self.records: dict[str, Json] = {}
        self.lock: int | None = None
        self._saved_at = 0.0
        self._inside = locations.normal(folder).rstrip("/") + "/"
        self._normal = cache(locations.normal)
        self._stamp = cache(locations.stamp)
        self._input_key = cache(self._relative)  # most items look for the same configs

    def key(self, destination: str) -> str:
        """An output's name in the record: relative, if it lies below the record's folder."""
        return self._normal(destination).removeprefix(self._inside)

    def path(self, key: str) -> str:
        """The inverse of `key`."""
        return locations.join(self._folder, key)

    def acquire(self) -> None:
        """Workers inherit the lock, so it lasts until those of a killed run have gone too."""
        if is_url(self._folder):
            return
        try:
            os.makedirs(self._folder, exist_ok=True)
            for _ in range(60):
                self.lock = lock_folder(self._folder)
                if self.lock is not None:
                    return
                time.sleep(0.05)
        except OSError as error:
            raise OutputError(f"{self._folder}: cannot write there: {error.strerror}.") from None
        raise OutputError(
            f"{self._folder}: another batch is writing there.",
            "Wait for it, or pick another --out.",
        )

    def release(self) -> None:
        """Let another batch write here."""
        if self.lock is not None:
            os.close(self.lock)

    def load(self) -> None:
        """Read the file, if there is one."""
        lines = []
        for line in self._read().splitlines():
            with suppress(ValueError):
                lines.append(json.loads(line))
        lines = [line for line in lines if isinstance(line, dict)]
        if lines and lines[0].get("version", VERSION) not in (1, VERSION):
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

            system, path = remote.filesystem(self._path)
            return bytes(remote.retried(self._path, lambda: system.cat_file(path)))
        return b""

    def record_of(self, item: Item) -> Json:
        """The line for an item's output, or an empty one."""
        return self.records.get(self.key(item.destination), {})

    def _relative(self, path: str) -> str:
        """Relative, so that sources and outputs can move together."""
        if is_url(path) or is_url(self._folder):
            return locations.normal(path)
        try:
            return os.path.relpath(path, self._folder)
        except ValueError:  # it lies on another drive
            return locations.normal(path)

    def _input_path(self, key: str) -> str:
        return key if is_url(key) else os.path.abspath(os.path.join(self._folder, key))

    def _origin(self, item: Item) -> Json:
        return {"source": self._input_key(item.source), "select": item.options.select}

    def other_source(self, item: Item) -> str | None:
        """The model that the item's output was made from, if that is not the item's own."""
        record, origin = self.record_of(item), self._origin(item)
        if not isinstance(source := record.get("source"), str):
            return None
        path = self._input_path(source)
        is_same = source == origin["source"] or (
            os.path.realpath(path) == os.path.realpath(item.source)
        )
        if is_same and record.get("select") == origin["select"]:
            return None
        return f"{path} (--select {record['select']})" if record.get("select") else path

    def own_files(self, item: Item) -> Stamps:
        """What was written at the item's destination, as it then was."""
        files = self.record_of(item).get("files")
        if not isinstance(files, dict):
            return {}
        return {locations.normal(self.path(name)): stamp for name, stamp in files.items()}

    def is_current(self, item: Item, recipe: str) -> bool:
        """Whether the output was made from this very source and options, and is unchanged since."""
        record, written = self.record_of(item), self.own_files(item)
        if record.get("recipe") != recipe or not written or self.other_source(item):
            return False
        read = {self._input_path(key): stamp for key, stamp in record.get("reads", {}).items()}
        return all(self._stamp(path) == stamp for path, stamp in (read | written).items())

    def adopt(self, item: Item, writes: Stamps) -> None:
        """Note that these files are the item's own, and nothing yet on whether they are current."""
        key = self.key(item.destination)
        files = {self.key(path): stamp for path, stamp in writes.items()}
        self.records[key] = {"output": key, **self._origin(item), "files": files}

    def claim(self, item: Item) -> None:
        """Note that the item's output is about to be written."""
        key = self.key(item.destination)
        self.records[key] = {**self.record_of(item), "output": key, "claimed": True}

    def withdraw(self, item: Item) -> None:
        """After a failure. What was known of the output before still holds."""
        key = self.key(item.destination)
        self.records[key].pop("claimed", None)
        if "files" not in self.records[key]:
            del self.records[key]

    def finish(self, item: Item, result: Report, facts: Json) -> None:
        """`facts` holds the recipe, which is None if the output failed its check."""
        self.adopt(item, result.writes)
        key = self.key(item.destination)
        reads = {self._input_key(path): stamp for path, stamp in result.reads.items()}
        self.records[key].update(facts, reads=reads)
        if not is_url(self._path):
            with open(self._path, "a") as file:
                file.write(json.dumps(self.records[key]) + "\n")
        elif time.monotonic() > self._saved_at + 5:  # a store cannot append
            self.save()

    def save(self) -> None:
        """Write the whole record anew, with one line for each output."""
        lines = [{"version": VERSION}, *(self.records[key] for key in sorted(self.records))]
        content = "".join(json.dumps(line) + "\n" for line in lines)
        self._saved_at = time.monotonic()
        if is_url(self._path):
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
