"""A framework in a child process, spoken to in lines of JSON. It starts once and is reused."""

from __future__ import annotations

import atexit
import json
import os
import queue
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from ..core.errors import RunnerError, UsageError
from . import environments
from .environments import Interpreter

_START = os.path.join(os.path.dirname(os.path.abspath(__file__)), "runners", "start.py")
_TIMEOUT = "WEIGHTFERRY_RUNNER_TIMEOUT"


class Refused(RunnerError):
    """The runner is well, but the framework raised an error for this request."""

    def __init__(self, problem: str, remedy: str = "", cause: str = "") -> None:
        super().__init__(problem, remedy)
        self.cause = cause or problem


class Runner:
    def __init__(self, framework: str, interpreter: Interpreter) -> None:
        self.framework = framework
        self._lock = threading.Lock()
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._last_lines: deque[bytes | None] = deque(maxlen=15)
        try:
            self._process = subprocess.Popen(
                [interpreter.python, _START, framework],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                env=interpreter.variables(),
            )  # fmt: skip
        except OSError as error:
            raise environments.not_installed(
                framework, f"{interpreter.python} does not start: {error.strerror}."
            ) from None
        _pump(self._process.stdout, self._replies.put)
        self._log = _pump(self._process.stderr, self._last_lines.append)
        try:
            hello = self.ask("hello")
        except BaseException:
            self.close()
            raise
        self.version: str = hello["version"]
        self.has_cuda: bool = hello["cuda"]

    def __str__(self) -> str:
        return f"{self.framework} {self.version}"

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, action: str, **request: Any) -> dict[str, Any]:
        with self._lock:
            try:
                reply = self._exchange({"action": action, "cwd": os.getcwd(), **request})
            except BaseException:
                self.close()  # a late answer would be taken for the next question's
                raise
        if module := reply.get("missing_module"):
            raise environments.not_installed(
                self.framework, f"The Python for {self.framework} cannot import '{module}'."
            )
        if "error" in reply:
            raise Refused(
                f"{self.framework} failed to {action}:\n{reply['traceback']}", cause=reply["error"]
            )
        return reply

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            seconds = float(os.environ.get(_TIMEOUT, 600))
        except ValueError:
            raise UsageError(f"{_TIMEOUT} must be a number of seconds.") from None
        assert self._process.stdin is not None
        with suppress(OSError):  # a dead child is reported below, with its last lines
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        while True:
            try:
                line = self._replies.get(timeout=max(seconds, 0))
            except queue.Empty:
                raise self._failure(
                    f"did not answer in {seconds:g} s", f"If it is only slow, raise {_TIMEOUT}."
                ) from None
            if line is None:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(5)
                code = self._process.returncode or 0
                how = (
                    f"was killed by signal {-code}"
                    if code < 0
                    else f"crashed with exit code {code}"
                )
                raise self._failure(how, "`weightferry envs list` shows which Python it is.")
            if line.startswith(b'{"reply"'):
                return dict(json.loads(line)["reply"])
            self._last_lines.append(line)

    def _failure(self, how: str, remedy: str) -> RunnerError:
        self.close()
        self._log.join(1)
        lines = [
            f"  {line.decode(errors='replace').rstrip():.300}"
            for line in list(self._last_lines)
            if line
        ]
        tail = " Its last lines:\n" + "\n".join(lines) if lines else ""
        return RunnerError(f"The {self.framework} runner {how}.{tail}", remedy)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            if self._process.stdin:
                self._process.stdin.close()


def _pump(pipe: IO[bytes] | None, take: Callable[[bytes | None], object]) -> threading.Thread:
    def work() -> None:
        assert pipe is not None
        with pipe:
            for line in pipe:
                take(line)
        take(None)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


_running: dict[tuple[str, str], Runner] = {}
_starting = {framework: threading.Lock() for framework in (*environments.FRAMEWORKS, "numpy")}


def runner(framework: str) -> Runner:
    interpreter = environments.find(framework)
    key = (framework, interpreter.python)
    with _starting[framework]:
        if key not in _running or not _running[key].is_alive:
            _running[key] = Runner(framework, interpreter)
        return _running[key]


@atexit.register
def close_all() -> None:
    while _running:
        _running.popitem()[1].close()
