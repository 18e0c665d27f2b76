"""Jobs in SQLite, so that those that were accepted outlive the process."""

import json
import sqlite3
import threading
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from converter import UsageError

from .job_orders import Order, held_part

VERSION = 1  # SQLite's user_version
QUEUED, RUNNING, DONE, FAILED, CANCELLED = STATES = (
    "queued",
    "running",
    "done",
    "failed",
    "cancelled",
)
_MOST_SESSIONS = 10_000
_SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, "order" TEXT NOT NULL, is_kept INTEGER NOT NULL,
    created REAL NOT NULL, state TEXT NOT NULL, attempts INTEGER NOT NULL, finished REAL,
    result TEXT, error TEXT, report TEXT
);
CREATE INDEX by_end ON jobs (finished);
PRAGMA user_version = {VERSION};
COMMIT;
"""


@dataclass
class Job:
    """One row of the store."""

    id: str
    owner: str  # a digest of the token, or ""
    order: Order
    is_kept: bool  # False where the client waits for the answer: only its report outlasts that
    created: float
    state: str = QUEUED
    attempts: int = 0
    finished: float | None = None
    result: str | None = None  # relative to the job's folder
    error: dict[str, Any] | None = None
    report: str | None = None  # JSON

    @property
    def holds(self) -> str | None:
        """The part whose files it keeps, for later jobs to reuse."""
        return held_part(self.order) if self.is_kept and self.state != CANCELLED else None


_COLUMNS = [f'"{field.name}"' for field in fields(Job)]


class Store:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            (version,) = self._run("PRAGMA user_version")[0]
            if version not in (0, VERSION):
                raise UsageError(f"{path}: version {version} is unknown.", "Upgrade weightferry.")
            for setting in ("auto_vacuum = FULL", "journal_mode = WAL"):
                self._run(f"PRAGMA {setting}")
            if not version:
                self._database.executescript(_SCHEMA)
            self._run("CREATE TABLE IF NOT EXISTS sessions (digest TEXT NOT NULL UNIQUE)")
        except sqlite3.Error as error:
            raise UsageError(
                f"{path}: cannot open the job store: {error}.",
                "Move it away, or pick another --data-dir.",
            ) from None

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()

    def _change(self, statement: str, *values: object, syncs: bool = True) -> None:
        """With `syncs`, the change is on the disk when this returns."""
        with self._lock:
            self._database.execute(f"PRAGMA synchronous = {'FULL' if syncs else 'NORMAL'}")
            self._database.execute(statement, values)

    def save(self, job: Job) -> None:
        """Add a job, or replace its row."""
        values = [json.dumps(value) if isinstance(value, dict) else value for value in astuple(job)]
        self._change(
            f"REPLACE INTO jobs ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(values))})",
            *values,
            syncs=job.is_kept,  # a client that waits would have lost its connection too
        )

    def _jobs(self, condition: str, *values: object) -> list[Job]:
        """A report may be large, so here it is only said to exist."""
        columns = ", ".join([*_COLUMNS[:-1], "substr(report, 1, 1)"])
        jobs = []
        for row in self._run(f"SELECT {columns} FROM jobs WHERE {condition}", *values):
            job = Job(*row)
            jobs.append(job)
            job.order, job.error = json.loads(row[2]), json.loads(row[-2] or "null")
        return jobs

    def find(self, id: str, owner: str) -> Job | None:
        """A job, if it is this owner's."""
        return next(iter(self._jobs("id = ? AND owner = ?", id, owner)), None)

    def kept(self, owner: str | None = None) -> list[Job]:
        """The jobs that outlast their requests, oldest first; with no owner, everybody's."""
        return self._jobs("is_kept AND owner = coalesce(?, owner) ORDER BY created", owner)

    def with_key(self, key: str, owner: str) -> Job | None:
        """The job that this owner has already started with an Idempotency-Key, if any."""
        condition = """owner = ? AND json_extract("order", '$.key') = ?"""
        return next(iter(self._jobs(condition, owner, key)), None)

    def renew(self, id: str, moment: float) -> None:
        """Count the time until an ended job expires from this moment."""
        self._change("UPDATE jobs SET finished = ? WHERE id = ? AND finished", moment, id)

    def ended_before(self, moment: float) -> list[str]:
        """The ids of the jobs that had ended by then."""
        return [id for (id,) in self._run("SELECT id FROM jobs WHERE finished < ?", moment)]

    def report(self, id: str) -> str | None:
        """A job's whole report, as JSON."""
        return next(
            (text for (text,) in self._run("SELECT report FROM jobs WHERE id = ?", id)), None
        )

    def delete(self, id: str) -> None:
        """Remove a job's row."""
        self._change("DELETE FROM jobs WHERE id = ?", id)

    def add_session(self, digest: str) -> None:
        """Remember a browser's sign-in. A browser never says that it closed, so the oldest go."""
        self._change("INSERT INTO sessions VALUES (?)", digest)
        self._change(
            "DELETE FROM sessions WHERE rowid <= (SELECT max(rowid) FROM sessions) - ?",
            _MOST_SESSIONS,
        )

    def has_session(self, digest: str) -> bool:
        """Return whether a sign-in has been added, and has not ended."""
        return bool(self._run("SELECT 1 FROM sessions WHERE digest = ?", digest))

    def end_session(self, digest: str) -> None:
        """Forget a sign-in."""
        self._change("DELETE FROM sessions WHERE digest = ?", digest)

    def close(self) -> None:
        """Close the database."""
        with self._lock:
            self._database.close()
