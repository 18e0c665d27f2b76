"""A child process that does one task at a time, and is replaced when it dies."""

from __future__ import annotations

import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..core.errors import LimitError, WorkerError
from ..core.lazy import ONE_THREAD
from ..core.report import Report
from .tasks import Task, report_of, task_for

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from converter.batch.child import "
    "serve; serve(int(sys.argv[2]))"
)


class Worker:
    """Runs `convert`, `inspect` or `verify` apart from the caller. Frameworks start once in it.

    `memory` limits it in bytes, and `variables` are added to its environment.
    """

    def __init__(
        self,
        memory: int = 0,
        variables: Mapping[str, str] | None = None,
        *,
        inherit: Sequence[int] = (),
    ) -> None:
        self._memory, self._variables, self._inherit = memory, dict(variables or {}), inherit
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def start(self) -> subprocess.Popen[bytes]:
        """It starts when it is first needed, or now."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
                path = [*(os.path.abspath(entry) for entry in sys.path if entry), home]
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _START, json.dumps(path), str(self._memory)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={"OPENBLAS_NUM_THREADS": ONE_THREAD, **os.environ, **self._variables},
                    start_new_session=True,  # so that its runners end with it
                    pass_fds=self._inherit,
                )
            return self._process

    def run(
        self,
        action: str,
        *arguments: str | os.PathLike[str],
        progress: Callable[[int, int], None] | None = None,
        seconds: float | None = None,
        **options: Any,
    ) -> Report:
        """A failed check raises nothing: the report is false. `seconds` limits the time."""
        return self.do(
            task_for(action, tuple(map(os.fspath, arguments)), options), progress, seconds
        )

    def do(
        self,
        task: Task,
        progress: Callable[[int, int], None] | None = None,
        seconds: float | None = None,
    ) -> Report:
        process = self.start()
        assert process.stdin is not None and process.stdout is not None
        deadline, pending = time.monotonic() + (seconds or 1e9), bytearray()
        try:
            with suppress(OSError, ValueError):  # a dead child is reported below
                process.stdin.write(json.dumps(task, default=os.fspath).encode() + b"\n")
                process.stdin.flush()
            waiting = select.poll()
            waiting.register(process.stdout, select.POLLIN)
            while time.monotonic() < deadline:
                if not waiting.poll(1000 * min(1, max(0, deadline - time.monotonic()))):
                    continue
                if not (data := os.read(process.stdout.fileno(), 1 << 16)):
                    raise _death(process.wait())
                pending += data
                *lines, pending = pending.split(b"\n") if b"\n" in data else [pending]
                for message in map(json.loads, lines):
                    if isinstance(message, dict):
                        outcome, deadline = message, 0
                    elif progress:
                        progress(*message)
            if deadline:
                raise LimitError(f"The work took more than {seconds:g} s, and was stopped.")
        except BaseException:
            self.close()
            raise
        return report_of(outcome)

    def kill(self) -> None:
        """From any thread. The task in hand then raises WorkerError."""
        with self._lock:
            if self._process is not None:
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        with self._lock:
            process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                pass


def _death(code: int) -> WorkerError:
    how = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
    return WorkerError(f"The worker process {how}.", "The machine may have run out of memory.")
