"""A child process that does one task at a time, and is replaced when it dies."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..common.child_process import ChildEnded, ChildProcess, python_command
from ..common.errors import LimitError, WorkerError
from ..common.report import Report, issue_warnings
from .tasks import Task, report_of, task_for

_START = "from converter.batches.worker_main import serve; serve(int(sys.argv[2]))"


class Worker:
    """Runs `convert`, `inspect` or `verify` apart from the caller. Frameworks start once in it.

    `memory` limits it in bytes, and `variables` are added to its environment. Unless `warn` is
    false, `run` passes a report's warnings to `warnings.warn`.
    """

    def __init__(
        self,
        memory: int = 0,
        variables: Mapping[str, str] | None = None,
        *,
        inherit: Sequence[int] = (),
        warn: bool = True,
    ) -> None:
        self._memory, self._variables, self._inherit = memory, dict(variables or {}), inherit
        self._warn = warn
        self._child: ChildProcess | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def start(self) -> subprocess.Popen[bytes]:
        """It starts when it is first needed, or now."""
        return self._started().process

    def _started(self) -> ChildProcess:
        with self._lock:
            if self._child is None or not self._child.is_alive:
                home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
                path = [*(os.path.abspath(entry) for entry in sys.path if entry), home]
                self._child = ChildProcess(
                    [*python_command(_START, path), str(self._memory)],
                    {**os.environ, **self._variables},
                    leads_group=True,  # so that its runners end with it
                    inherit=self._inherit,
                )
            return self._child

    def run(
        self,
        action: str,
        *arguments: str | os.PathLike[str],
        progress: Callable[[int, int], None] | None = None,
        seconds: float | None = None,
        **options: Any,
    ) -> Report:
        """A failed check raises nothing: the report is false. `seconds` limits the time."""
        task = task_for(action, tuple(map(os.fspath, arguments)), options)
        report = self.do(task, progress, seconds)
        issue_warnings(report.open_warnings() if self._warn else ())
        return report

    def do(
        self,
        task: Task,
        progress: Callable[[int, int], None] | None = None,
        seconds: float | None = None,
    ) -> Report:
        """As `run`, for a task that is already made."""
        try:
            return report_of(self._started().ask(task, seconds or None, progress))
        except TimeoutError:
            raise LimitError(f"The work took more than {seconds:g} s, and was stopped.") from None
        except ChildEnded as end:
            remedy = "The machine may have run out of memory."
            raise WorkerError(f"The worker process {end.how}.", remedy) from None

    def kill(self) -> None:
        """From any thread. The task in hand then raises WorkerError."""
        with self._lock:
            if self._child and self._child.process.returncode is None:
                self._child.kill()

    def close(self) -> None:
        """End the process. A later task starts a new one."""
        with self._lock:
            child, self._child = self._child, None
        if child:
            child.close()
