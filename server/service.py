"""The queue of jobs, the workers that take them, and their expiry."""

import os
import queue
import shutil
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from converter import Worker

from . import job_runner
from .data_folder import DataFolder
from .problems import Problem
from .settings import ServiceSettings
from .store import CANCELLED, FAILED, QUEUED, RUNNING, Job, Store
from .telemetry import Metrics, log

_MOST_ATTEMPTS = 3


@dataclass
class Active:
    """A job that has not ended."""

    job: Job
    progress: tuple[int, int] = (0, 0)
    worker: Worker | None = None
    is_cancelled: bool = False
    ended: Future[Job] = field(default_factory=Future)


class Service:
    """Starts by taking up the jobs that an earlier run had accepted."""

    def __init__(self, settings: ServiceSettings, metrics: Metrics) -> None:
        self.settings, self._metrics = settings, metrics
        self.data = DataFolder(settings)
        self.store = Store(self.data.root / "jobs.sqlite3")
        self.active: dict[str, Active] = {}
        self.stopping = threading.Event()
        self._waiting: queue.SimpleQueue[Active | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._accepting = threading.Lock()
        self._is_abandoning = False
        self._recover()
        self._threads = [
            threading.Thread(target=self._work, args=(n,), daemon=True)
            for n in range(settings.workers)
        ]
        self._threads.append(threading.Thread(target=self._expire, daemon=True))
        for thread in self._threads:
            thread.start()

    def _recover(self) -> None:
        kept = {job.id: job for job in self.store.kept()}
        for id in set(self.data.ids()) - kept.keys():
            self.data.clear(id)
        shutil.rmtree(self.data.root / "scratch", ignore_errors=True)
        for job in kept.values():
            if job.finished:
                self._keep_result(job)
            elif job.attempts >= _MOST_ATTEMPTS:
                problem = Problem(422, f"The service stopped {job.attempts} times during this job.")
                self._end(Active(job), replace(job, state=FAILED, error=problem.document))
            else:
                self.data.promise(job.id, 2 * self.data.size_of(job.id))
                self.submit(replace(job, state=QUEUED))

    def submit(self, job: Job) -> Active:
        """Queue a job."""
        if job.is_kept:
            self.store.save(job)
        active = self.active[job.id] = Active(job)
        self._waiting.put(active)
        return active

    def submit_once(self, job: Job) -> Job:
        """As `submit`, but a request that was sent twice gets the job that it began first."""
        with self._accepting:
            key = job.order.get("key")
            earlier = self.store.with_key(key, job.owner) if key else None
            if not earlier:
                return self.submit(job).job
        self.data.clear(job.id)
        return earlier

    def find(self, id: str, owner: str) -> Job:
        """A job of this owner's, as it is now."""
        active = self.active.get(id)
        job = active.job if active and active.job.owner == owner else self.store.find(id, owner)
        if job is None:
            raise Problem(404, "There is no such job.\nIt may have expired.")
        return job

    def cancel(self, active: Active) -> None:
        """Returns once the job has ended, one way or the other."""
        with self._lock:
            is_ours = not active.is_cancelled and active.job.state == QUEUED
            active.is_cancelled = True
        if is_ours:
            self._end(active, replace(active.job, state=CANCELLED))
        while not active.ended.done():
            with self._lock:
                if active.worker:
                    active.worker.kill()
            time.sleep(0.02)

    def delete(self, id: str) -> None:
        """Remove a job that has ended, with its files."""
        self.store.delete(id)
        self.data.clear(id)

    def _work(self, number: int) -> None:
        """One worker's loop."""
        scratch = self.data.root / "scratch" / str(number)
        variables = {"WEIGHTFERRY_UNTRUSTED": str(self.data.root), "TMPDIR": str(scratch)}
        secrets = dict.fromkeys(("WEIGHTFERRY_TOKEN", "WEIGHTFERRY_TOKENS"), "")
        with Worker(self.settings.max_memory, variables | secrets, warn=False) as worker:
            worker.start()
            while (active := self._waiting.get()) and not self.stopping.is_set():
                with self._lock:
                    if active.is_cancelled:
                        continue
                    active.worker, active.job.state = worker, RUNNING
                job = replace(active.job, attempts=active.job.attempts + 1)
                try:
                    os.makedirs(scratch, exist_ok=True)
                    if job.is_kept:
                        self.store.save(job)
                    job_runner.perform(
                        job, self.data.folder(job.id), worker, self.settings.max_seconds,
                        lambda *counts: setattr(active, "progress", counts),
                    )  # fmt: skip
                except Exception:
                    log.exception("job crashed", extra={"fields": {"job": job.id}})
                    job.state, job.error = FAILED, Problem(500, "The service failed.").document
                with self._lock:
                    active.worker = None
                    if active.is_cancelled:
                        worker.close()  # the signal may have come too late for this job
                        job = replace(job, state=CANCELLED, result=None, error=None, report=None)
                shutil.rmtree(scratch, ignore_errors=True)
                if self._is_abandoning and job.is_kept and job.state == FAILED:
                    self.store.save(replace(active.job, state=QUEUED))
                else:
                    self._end(active, job)

    def _end(self, active: Active, job: Job) -> None:
        """Store a job's outcome, and wake whoever waits for it."""
        job.finished = time.time()
        try:
            self.store.save(job)
            self._keep_result(job)
        except Exception:  # with a full disk, the client that waits must still hear of it
            log.exception("job not stored", extra={"fields": {"job": job.id}})
            self.data.clear(job.id)
            job.state, job.result, job.error = (
                FAILED,
                None,
                Problem(507, "The service cannot store the result.").document,
            )
        self.active.pop(job.id, None)
        self._metrics.count_job(job.order["action"], job.state, job.finished - job.created)
        log.info(
            "job",
            extra={"fields": {"job": job.id, "action": job.order["action"], "state": job.state}},
        )
        active.ended.set_result(job)

    def _keep_result(self, job: Job) -> None:
        """Remove all the job's files but its result, or the upload that it holds for others."""
        folder = self.data.folder(job.id)
        kept = "out" if job.result else job.holds
        for entry in folder.glob("*"):
            if entry.name != kept:
                shutil.rmtree(entry, ignore_errors=True)
        self.data.settle(job.id)

    def _expire(self) -> None:
        while not self.stopping.wait(min(30, self.settings.keep_seconds / 4)):
            try:
                for id in self.store.ended_before(time.time() - self.settings.keep_seconds):
                    self.delete(id)
            except Exception:
                log.exception("expiry failed")

    def stop(self) -> None:
        """Running jobs get a while to end. The rest are done after the next start."""
        self.stopping.set()
        for _ in self._threads:
            self._waiting.put(None)
        deadline = time.monotonic() + self.settings.stop_seconds
        for thread in self._threads:
            while thread.is_alive():
                thread.join(0.05)
                self._is_abandoning = time.monotonic() > deadline
                with self._lock:
                    if self._is_abandoning:
                        for active in list(self.active.values()):
                            if active.worker:
                                active.worker.kill()
        self.store.close()
        self.data.close()
