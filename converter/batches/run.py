"""One run of a batch: decide what is missing, do it, and keep the state true at every moment."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from ..common.errors import ConverterError, OutputError, UsageError, WorkerError
from ..common.limits import CORES
from ..common.names import is_url
from ..common.records import Json
from ..common.remarks import report_fields
from ..common.report import Report
from ..options import Options
from ..reports.batch import DONE, FAILED, PLANNED, SKIPPED, Batch
from ..reports.conversion import accepted_lines, discard_notice
from ..storage import locations
from ..storage.locks import PARTIAL, sweep
from ..writing.ownership import Rights
from ..writing.report_files import sealed, sealed_table, write_report
from . import collisions, executors, items, record_v1
from .discovery import Finder
from .fingerprints import Fingerprints, ItemFingerprint, digest
from .items import Item
from .record import BatchRecord
from .tasks import Task, task_for


def run(
    inputs: Sequence[str],
    out: str | None,
    flags: Mapping[str, Any],
    reports: Mapping[str, str],
    jobs: int | None,
    ray: str | None,
    progress: Callable[[int, int], None] | None,
) -> Batch:
    """Convert what `inputs` name. `reports` holds the paths for "junit" and "csv"."""
    started = time.perf_counter()
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs {jobs}: it must be 1 or more.")
    flags = {name.replace("-", "_"): value for name, value in flags.items()}
    shared = Options.of({**flags, "to": None})
    dry_run = shared.dry_run
    finder = Finder()
    found, home, remarks = items.gather(inputs, out, flags, finder)
    state = BatchRecord(home)
    state.load()
    found = _without_own_outputs(found, state)
    collisions.refuse_clashes(found, inputs, list(reports.values()), shared.force, finder, state)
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
    counted = (DONE, SKIPPED, FAILED, PLANNED) if dry_run else (DONE, SKIPPED, FAILED)
    report = Batch(
        ok=FAILED not in statuses,
        dry_run=dry_run,
        counts={s: statuses.count(s) for s in counted},
        items=run.rows,
        bytes=sum(row["bytes"] for row in run.rows if row["status"] in (DONE, PLANNED)),
        seconds=time.perf_counter() - started,
        **report_fields([*finder.remarks, *remarks]),
    )
    for kind, path in reports.items():
        write_report(
            path, sealed(report.to_junit()) if kind == "junit" else sealed_table(report.to_csv())
        )
    return report


def _without_own_outputs(found: list[Item], state: BatchRecord) -> list[Item]:
    """Where outputs lie among the sources, a later search finds them too."""
    written = {
        state.key(item.destination)
        for item in found
        if state.key(item.destination) != state.key(item.source)
    }
    earlier_outputs = written & state.records.keys()
    earlier_outputs |= {
        name for key in earlier_outputs for name in state.records[key].get("files", ())
    }
    return [
        item
        for item in found
        if not {key := state.key(item.source), os.path.dirname(key)} & earlier_outputs
    ]


class _Run:
    """Holds a row of the report for each item, and fills the rows in as results come."""

    def __init__(self, found: list[Item], finder: Finder, state: BatchRecord, home: str) -> None:
        self._items, self._finder, self._state, self._home = found, finder, state, home
        self._fingerprints: dict[int, ItemFingerprint] = {}
        self.rows: list[Json] = []
        fingerprints = Fingerprints()
        for number, item in enumerate(found):
            row = {
                "source": item.source,
                "destination": item.destination,
                "status": PLANNED,
                "reason": "",
                "bytes": 0,
                "seconds": 0.0,
                "warnings": [],
                "remarks": [],
                "mapping": None,
                "verified": None,
            }
            self.rows.append(row)
            try:
                recipe = self._fingerprints[number] = fingerprints.of(
                    item, finder.files_of(item.found)
                )
                row["bytes"] = recipe.size
                if state.is_current(item, recipe.digest):
                    record = state.record_of(item)
                    row.update({key: record.get(key) for key in ("mapping", "verified")})
                    row.update(status=SKIPPED, reason="unchanged")
                elif not item.options.force:
                    self._refuse_anothers_output(item)
            except ConverterError as error:
                row.update(status=FAILED, reason=str(error))

    def _refuse_anothers_output(self, item: Item) -> None:
        other = self._state.other_source(item)
        if other and any(map(locations.stamp, self._state.own_files(item))):
            raise OutputError(
                f"{item.destination}: it already exists, and was converted from {other}.",
                "Pick another --out, or pass --force to replace it.",
            )

    def _task(self, number: int) -> Task:
        """Claim an item, and give its worker the rights over what an earlier run left there."""
        item, state = self._items[number], self._state
        files = self._finder.files_of(item.found)
        remarks = record_v1.carry_over(state, item, self._fingerprints[number], files)
        _add_remarks(self.rows[number], [remark.as_json() for remark in remarks])
        is_known = bool(state.record_of(item)) and not state.other_source(item)
        entries = self._finder.entries
        folder, name = os.path.split(item.destination.rstrip("/"))
        is_vacant = all(entries(folder).get(name + end, True) for end in ("", ".index"))
        is_vacant = is_vacant and all(entries(item.destination).values())
        rights = Rights(
            item.options.force,
            state.own_files(item) if is_known else {},
            may_repeat=is_known or is_vacant,  # a worker may write it, and not live to say so
            may_enter=is_known or is_vacant,
        )
        state.claim(item)
        arguments = item.source, item.destination
        task = task_for("convert", arguments, item.options.changes(), ("tensors", "dropped"))
        return {**task, "rights": rights._asdict()}

    def execute(
        self, jobs: int | None, ray: str | None, progress: Callable[[int, int], None] | None
    ) -> None:
        """Convert every item that is still planned."""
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
        tasks = [self._task(number) for number in numbers]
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
            self._remove_empty_folders(numbers)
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
                if not is_url(folder):
                    os.makedirs(folder, exist_ok=True)

    def _record(self, number: int, result: Report | ConverterError) -> None:
        """Put one result into its row, and into the record."""
        row, item = self.rows[number], self._items[number]
        if isinstance(result, ConverterError):
            row.update(status=FAILED, reason=str(result))
            row["remarks"] += result.remarks
            if not isinstance(result, WorkerError):  # one that died may have written it first
                self._state.withdraw(item)
            return
        row.update(seconds=result["seconds"], mapping=result["mapping"]["description"])
        # One --accept serves all items, so it may well have no effect on this one.
        _add_remarks(
            row, [remark for remark in result["remarks"] if remark["subjects"] != ["--accept"]]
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
        else:
            checked = f"verified to the level {row['verified']}" if verification else ""
            lost = discard_notice(result["discarded"]) if result["discarded"] else ""
            row.update(
                status=DONE,
                reason=" ".join([*accepted_lines(result["remarks"]), lost, checked]).strip(),
            )
        facts = {key: row[key] for key in ("mapping", "verified")}
        facts["recipe"] = self._fingerprints[number].digest if result else None
        with suppress(ConverterError, OSError):  # it is then merely converted again next time
            if result.writes:
                self._state.finish(item, result, facts)
            else:
                self._state.withdraw(item)

    def _tidy(self, worked_on: Sequence[Item] = ()) -> None:
        """Remove what workers left: beside any output, and inside one that was not finished."""
        state = self._state
        paths = [state.path(key) for key, record in state.records.items() if _is_claim(record)]
        paths += [item.destination for item in worked_on]
        local = [os.path.abspath(path) for path in paths if not is_url(path)]
        others = (os.path.abspath(p) for p in map(state.path, state.records) if not is_url(p))
        for folder in {*local, *map(os.path.dirname, [*local, *others])}:
            sweep(folder)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _remove_empty_folders(self, numbers: list[int]) -> None:
        for item in (
            self._items[number] for number in numbers if self.rows[number]["status"] == FAILED
        ):
            folder = os.path.dirname(locations.normal(item.destination))
            with suppress(OSError, ValueError):
                while not is_url(folder) and locations.is_inside(folder, self._home):
                    os.rmdir(folder)
                    folder = os.path.dirname(folder)


def _add_remarks(row: Json, remarks: list[Json]) -> None:
    row["remarks"] = [*remarks, *row["remarks"]]
    row["warnings"] += [remark["text"] for remark in remarks if remark["severity"] != "note"]


def _is_claim(record: Json) -> bool:
    return "claimed" in record or "files" not in record  # the second, in version 1


class _Meter:
    """Progress in bytes of the sources."""

    def __init__(self, sizes: list[int], report: Callable[[int, int], None] | None) -> None:
        self._sizes, self._report, self._total = sizes, report, sum(sizes)
        self._counted, self._done = [0] * len(sizes), 0
        self._lock = threading.Lock()
        if report:
            report(0, self._total)

    def advance(self, number: int, done: int, total: int) -> None:
        """Item `number` has got so far. A second attempt never moves the total back."""
        with self._lock:
            share = max(self._counted[number], self._sizes[number] * done // max(total, 1))
            self._done, self._counted[number] = self._done + share - self._counted[number], share
            if self._report:
                self._report(self._done, self._total)
