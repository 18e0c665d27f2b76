"""One run of a batch: decide what is missing, do it, and keep the state true at every moment."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from ..core.errors import ConverterError, UsageError
from ..core.limits import CORES
from ..core.locks import PARTIAL, sweep
from ..core.names import is_url
from ..core.options import Options
from ..core.report import Report
from . import items, places
from .discovery import Finder
from .items import Item
from .reports import DONE, FAILED, PLANNED, SKIPPED, Batch
from .state import Recipes, State, digest
from .tasks import Task, task_for


def run(
    inputs: Sequence[str],
    out: str | None,
    flags: Mapping[str, Any],
    jobs: int | None,
    ray: str | None,
    progress: Callable[[int, int], None] | None,
) -> Batch:
    started = time.perf_counter()
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs {jobs}: it must be 1 or more.")
    flags = {name.replace("-", "_"): value for name, value in flags.items()}
    dry_run = Options.of({**flags, "to": None}).dry_run
    finder = Finder()
    found, home = items.gather(inputs, out, flags, finder)
    state = State(home)
    state.load()
    found = _without_own_outputs(found, state)
    items.refuse_clashes(found)
    try:
        if not dry_run:
            state.acquire()
            state.load()  # a run that held the lock may have added to it
        run = _Run(found, finder, state, home)
        if not dry_run:
            run.execute(jobs, ray, progress)
    finally:
        state.release()
    statuses = [row["status"] for row in run.rows]
    return Batch(
        ok=FAILED not in statuses,
        dry_run=dry_run,
        counts={s: statuses.count(s) for s in (DONE, SKIPPED, FAILED, *[PLANNED] * dry_run)},
        items=run.rows,
        bytes=sum(row["bytes"] for row in run.rows if row["status"] in (DONE, PLANNED)),
        seconds=time.perf_counter() - started,
    )


def _without_own_outputs(found: list[Item], state: State) -> list[Item]:
    """Where outputs lie among the sources, a later search finds them too."""
    written = {
        state.key(item.destination)
        for item in found
        if state.key(item.destination) != state.key(item.source)
    }
    own = written & state.records.keys()
    own |= {name for key in own for name in state.records[key].get("files", ())}
    return [
        item for item in found if not {key := state.key(item.source), os.path.dirname(key)} & own
    ]


class _Run:
    def __init__(self, found: list[Item], finder: Finder, state: State, home: str) -> None:
        self._items, self._finder, self._state, self._home = found, finder, state, home
        self._recipes: dict[int, str] = {}
        self.rows: list[dict[str, Any]] = []
        recipes = Recipes()
        for number, item in enumerate(found):
            row = {
                "source": item.source,
                "destination": item.destination,
                "status": PLANNED,
                "reason": "",
                "bytes": 0,
                "seconds": 0.0,
                "warnings": [],
            }
            self.rows.append(row)
            try:
                self._recipes[number], row["bytes"] = recipes.of(item, finder.files_of(item.found))
                if state.is_current(item, self._recipes[number]):
                    row.update(status=SKIPPED, reason="unchanged")
            except ConverterError as error:
                row.update(status=FAILED, reason=str(error))

    def _is_taken(self, item: Item) -> bool:
        """Whether something lies at the output's path, or at that of one of its parts."""
        folder, name = os.path.split(item.destination.rstrip("/"))
        entries = self._finder.entries(folder)
        if entries.get(name):
            return not all(self._finder.entries(item.destination).values())
        return any(name + suffix in entries for suffix in ("", ".index", ".index.json"))

    def _task(self, item: Item) -> Task:
        options = item.options.changes()
        if (
            self._state.key(item.destination) in self._state.records
            or not self._is_taken(item)
            or item.options.force
        ):
            self._state.claim(item.destination)
            options["force"] = True
        return task_for(
            "convert", (item.source, item.destination), options, without=("tensors", "dropped")
        )

    def execute(
        self, jobs: int | None, ray: str | None, progress: Callable[[int, int], None] | None
    ) -> None:
        # The largest first, so that no worker is left with one at the end.
        numbers = sorted(
            (n for n, row in enumerate(self.rows) if row["status"] == PLANNED),
            key=lambda n: -self.rows[n]["bytes"],
        )
        self._tidy()
        if not numbers:
            if self._state.is_torn:
                self._state.save()
            return
        from . import executors

        tasks = [self._task(self._items[number]) for number in numbers]
        self._state.save()
        meter = _Meter([self.rows[number]["bytes"] for number in numbers], progress)
        try:
            self._make_folders([self._items[number] for number in numbers])
            inherited = [] if self._state.lock is None else [self._state.lock]
            results = (
                executors.run_on_ray(tasks, jobs, ray)
                if ray
                else executors.run_locally(
                    tasks, jobs or min(CORES, 8), meter.advance, self._scratch, inherited
                )
            )
            with closing(results):  # type: ignore[type-var]
                for at, result in results:
                    self._record(numbers[at], result)
                    meter.advance(at, 1, 1)
        finally:
            self._tidy([self._items[number] for number in numbers])
            self._forget_failures(numbers)
            self._state.save()

    @property
    def _scratch(self) -> str:
        """The workers' temporary files, where the next run can find what a killed one left."""
        if is_url(self._home):
            return os.path.join(tempfile.gettempdir(), f"weightferry-batch-{digest(self._home)}")
        return os.path.abspath(os.path.join(self._home, f"{PARTIAL}batch"))

    def _make_folders(self, pending: list[Item]) -> None:
        """Here, so that workers do not make and remove them under one another."""
        for folder in {
            self._scratch,
            *(os.path.dirname(item.destination.rstrip("/")) for item in pending),
        }:
            with suppress(OSError, ValueError):  # the item's own conversion says what is wrong
                os.makedirs(folder, exist_ok=True) if not is_url(folder) else None

    def _record(self, number: int, result: Report | ConverterError) -> None:
        row = self.rows[number]
        if isinstance(result, ConverterError):
            row.update(status=FAILED, reason=str(result))
            return
        row.update(
            seconds=result["seconds"],
            warnings=result["warnings"],
            mapping=result["mapping"]["description"],
        )
        if (verification := result["verification"]) is not None:
            row["verified"] = verification["level"] if result else None
        if not result:
            failed = {
                name: level
                for name, level in verification["levels"].items()
                if level["status"] == FAILED
            }
            causes = (
                f"{name}: {f['tensor']}: {f['problem']}"
                for name, level in failed.items()
                for f in level["findings"][:1]
            )
            row.update(status=FAILED, reason=f"Verification failed at {'; '.join(causes)}")
            return
        row.update(
            status=DONE, reason=f"verified to the level {row['verified']}" if verification else ""
        )
        with suppress(ConverterError, OSError):  # it is then merely converted again next time
            self._state.finish(self._items[number], self._recipes[number], result["files"])

    def _tidy(self, worked_on: Sequence[Item] = ()) -> None:
        """Remove what killed workers left. Only an unfinished claim can have any."""
        state = self._state
        paths = [state.path(key) for key, record in state.records.items() if "recipe" not in record]
        paths += [item.destination for item in worked_on]
        local = [os.path.abspath(path) for path in paths if not is_url(path)]
        for folder in {*local, *map(os.path.dirname, local)}:
            sweep(folder)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _forget_failures(self, numbers: list[int]) -> None:
        for item in (
            self._items[number] for number in numbers if self.rows[number]["status"] == FAILED
        ):
            with suppress(ConverterError):
                if not any(
                    places.stamps(item.destination + end) for end in ("", ".index", ".index.json")
                ):
                    self._state.records.pop(self._state.key(item.destination), None)
            folder = os.path.dirname(places.normal(item.destination))
            with suppress(OSError, ValueError):
                while not is_url(folder) and places.is_inside(folder, self._home):
                    os.rmdir(folder)
                    folder = os.path.dirname(folder)


class _Meter:
    """Progress in bytes of the sources."""

    def __init__(self, sizes: list[int], report: Callable[[int, int], None] | None) -> None:
        self._sizes, self._report, self._total = sizes, report, sum(sizes)
        self._counted, self._done = [0] * len(sizes), 0
        self._lock = threading.Lock()
        if report:
            report(0, self._total)

    def advance(self, number: int, done: int, total: int) -> None:
        with self._lock:
            share = max(self._counted[number], self._sizes[number] * done // max(total, 1))
            self._done, self._counted[number] = self._done + share - self._counted[number], share
            if self._report:
                self._report(self._done, self._total)
