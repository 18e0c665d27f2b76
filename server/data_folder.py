"""The data folder: one server's own, with a folder for each job, and limits on what enters it."""

import itertools
import os
import shutil
import threading
from pathlib import Path

from filelock import FileLock, Timeout

from converter import UsageError

from .problems import RETRY_SOON, Problem
from .settings import ServiceSettings


class DataFolder:
    """Counts the disk space that jobs hold, and that they were promised."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._promised: dict[str, int] = {}  # to each job that has not ended
        self._held: dict[str, int] = {}  # by each that has
        try:
            self.root, self._claim = _claim(settings.data_dir)
            (self.root / "jobs").mkdir(exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"{error.filename}: cannot use it: {error.strerror}.", "Pick another --data-dir."
            ) from None

    def folder(self, id: str) -> Path:
        """Where a job's uploads and result lie."""
        return self.root / "jobs" / id

    def ids(self) -> list[str]:
        """Of the jobs that have a folder."""
        return os.listdir(self.root / "jobs")

    @property
    def active(self) -> int:
        """How many jobs are uploading, queued or running."""
        return len(self._promised)

    @property
    def used(self) -> int:
        """The bytes that jobs hold or were promised."""
        with self._lock:
            return sum(self._promised.values()) + sum(self._held.values())

    @property
    def spare(self) -> int:
        """The bytes that may still be filled."""
        return shutil.disk_usage(self.root).free - self._settings.min_free

    def admit(self, id: str, size: int) -> None:
        """Promise a job the room for its upload and an output as large, or refuse it."""
        settings = self._settings
        if size > settings.max_upload:
            raise Problem(
                413,
                f"The upload is larger than this service's limit of {settings.max_upload:,} "
                "bytes.\nUse the command for it.",
            )
        if 2 * size <= self._promised.get(id, -1):
            return
        if id not in self._promised and self.active >= settings.max_queue:
            raise Problem(
                429,
                f"The queue is full: it holds {settings.max_queue} jobs.\nTry again shortly.",
                RETRY_SOON,
            )
        more = 2 * size - self._promised.get(id, 0)
        with self._lock:
            unwritten = sum(self._promised.values()) // 2  # the uploads are mostly on the disk
        if (
            settings.max_disk and self.used + more > settings.max_disk
        ) or unwritten + more > self.spare:
            raise Problem(
                507,
                "The service has no disk space left for this upload.\nTry again later.",
                {"Retry-After": "60"},
            )
        self.promise(id, 2 * size)

    def promise(self, id: str, size: int) -> None:
        """Count this much for a job until it ends."""
        with self._lock:
            self._promised[id] = size

    def size_of(self, id: str) -> int:
        """The bytes in a job's folder."""
        return sum(path.stat().st_size for path in self.folder(id).rglob("*") if path.is_file())

    def settle(self, id: str) -> None:
        """The job has ended, and keeps what its folder now holds."""
        size = self.size_of(id)
        with self._lock:
            self._promised.pop(id, None)
            if size:
                self._held[id] = size
        if not size:
            self.clear(id)

    def clear(self, id: str) -> None:
        """Remove a job's folder, and free its space."""
        shutil.rmtree(self.folder(id), ignore_errors=True)
        with self._lock:
            self._promised.pop(id, None)
            self._held.pop(id, None)

    def close(self) -> None:
        """Let another server use the data folder."""
        self._claim.release()


def _claim(named: str | None) -> tuple[Path, FileLock]:
    """With no folder named, a second server takes the next one that is free."""
    home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "weightferry"
    usual = (home / f"service-{number}" for number in itertools.count(1))
    for folder in [Path(named).expanduser()] if named else usual:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(folder / "jobs.sqlite3.lock", thread_local=False)
        try:
            lock.acquire(3 if named else 0)
            return folder.resolve(), lock
        except Timeout:
            continue
    raise UsageError(f"{named}: another server is using it.", "Pick another --data-dir.")
