"""A child process that answers requests, a line of JSON each. Workers and runners are such.

The lines go through its standard input and output, and not through `multiprocessing`, since the
child may be another Python, behind a wrapper script that passes on nothing else.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from . import system


def python_command(statement: str, path: Sequence[str]) -> list[str]:
    """Return the command that runs a statement in this Python, with `path` as its `sys.path`."""
    start = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); {statement}"
    return [sys.executable, "-c", start, json.dumps(path)]


class ChildEnded(Exception):
    """The child went away without an answer."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.how = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"


class ChildProcess:
    """It sends `{"progress": [done, total]}` any number of times, and then `{"reply": ...}`."""

    def __init__(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        *,
        keeps_log: bool = False,
        leads_group: bool = False,
        inherit: Sequence[int] = (),
    ) -> None:
        """`keeps_log` holds back its error output. With `leads_group`, its children end with it."""
        self.process: subprocess.Popen[bytes] = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if keeps_log else None,
            env=variables,
            **system.child_settings(leads_group, inherit),
        )
        self._leads_group = leads_group
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._log: deque[bytes] = deque(maxlen=15)
        _pump(self.process.stdout, self._lines.put)
        self._logging = _pump(self.process.stderr, self._log.append) if keeps_log else None

    @property
    def is_alive(self) -> bool:
        """Whether it can still take a request."""
        return self.process.poll() is None

    def ask(
        self,
        request: object,
        seconds: float | None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Any:
        """The reply. Raises ChildEnded, or TimeoutError after `seconds`; the child is then gone."""
        try:
            self._send(request)
            return self._reply(time.monotonic() + (1e9 if seconds is None else seconds), progress)
        except BaseException:
            self.close()  # a late answer would be taken for the next request's
            raise

    def _send(self, request: object) -> None:
        assert self.process.stdin is not None
        line = json.dumps(request, default=os.fspath).encode() + b"\n"
        with suppress(OSError, ValueError):  # a dead child shows when its output ends
            self.process.stdin.write(line)
            self.process.stdin.flush()

    def _reply(self, deadline: float, progress: Callable[[int, int], None] | None) -> Any:
        """Wait for the answer. Any line that is no message goes to the log."""
        while (left := deadline - time.monotonic()) > 0:
            try:
                line = self._lines.get(timeout=min(left, 60))
            except queue.Empty:
                continue
            if not line.endswith(b"\n"):
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(5)
                raise ChildEnded(self.process.returncode or 0)
            if line.startswith(b'{"reply"'):
                return json.loads(line)["reply"]
            if not line.startswith(b'{"progress"'):
                self._log.append(line)
            elif progress:
                progress(*json.loads(line)["progress"])
        raise TimeoutError

    def last_lines(self) -> list[str]:
        """The end of what it printed, once it has gone."""
        if self._logging:
            self._logging.join(1)
        return [line.decode(errors="replace").rstrip() for line in list(self._log) if line]

    def kill(self) -> None:
        """From any thread. The request in hand then raises ChildEnded."""
        with suppress(OSError):
            if self._leads_group:
                system.kill_group(self.process.pid)
            else:
                self.process.kill()

    def close(self) -> None:
        """End it, and wait until it has gone."""
        self.kill()
        self.process.wait()
        with suppress(OSError):
            if self.process.stdin:
                self.process.stdin.close()


def _pump(pipe: IO[bytes] | None, take: Callable[[bytes], object]) -> threading.Thread:
    """Hand on each line of a pipe as it comes, and an empty one at its end."""

    def work() -> None:
        assert pipe is not None
        with pipe:
            for line in pipe:
                take(line)
        take(b"")

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
