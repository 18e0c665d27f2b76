"""A framework in a child process. It starts once, and is reused."""

from __future__ import annotations

import atexit
import os
import threading
from typing import Any

from ..common.child_process import ChildEnded, ChildProcess
from ..common.errors import RunnerError, UsageError
from ..common.records import Json
from . import environments
from .environments import Interpreter

_START = os.path.join(os.path.dirname(os.path.abspath(__file__)), "child", "start.py")
_TIMEOUT = "WEIGHTFERRY_RUNNER_TIMEOUT"


class Refused(RunnerError):
    """The runner is well, but the framework raised an error for this request."""

    def __init__(self, problem: str, remedy: str = "", cause: str = "") -> None:
        super().__init__(problem, remedy)
        self.cause = cause or problem


class Runner:
    """The parent's end of one framework's process."""

    def __init__(self, framework: str, interpreter: Interpreter) -> None:
        self.framework = framework
        self._lock = threading.Lock()
        command = [interpreter.python, _START, framework]
        try:
            self._child = ChildProcess(command, interpreter.variables(), keeps_log=True)
        except OSError as error:
            problem = f"{interpreter.python} does not start: {error.strerror}."
            raise environments.not_installed(framework, problem) from None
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
        """Whether it can still be asked."""
        return self._child.is_alive

    def ask(self, action: str, **arguments: Any) -> Json:
        """Call the method `action` of the framework's runner; see child/base.py."""
        request, seconds = {"action": action, "cwd": os.getcwd(), **arguments}, _patience()
        try:
            with self._lock:
                reply: Json = self._child.ask(request, seconds)
        except TimeoutError:
            remedy = f"If it is only slow, raise {_TIMEOUT}."
            raise self._failure(f"did not answer in {seconds:g} s", remedy) from None
        except ChildEnded as end:
            remedy = "`weightferry envs list` shows which Python it is."
            raise self._failure(end.how, remedy) from None
        if module := reply.get("missing_module"):
            raise environments.not_installed(
                self.framework, f"The Python for {self.framework} cannot import '{module}'."
            )
        if "error" in reply:
            raise Refused(
                f"{self.framework} failed to {action}:\n{reply['traceback']}", cause=reply["error"]
            )
        return reply

    def _failure(self, how: str, remedy: str) -> RunnerError:
        lines = [f"  {line:.300}" for line in self._child.last_lines()]
        tail = " Its last lines:\n" + "\n".join(lines) if lines else ""
        return RunnerError(f"The {self.framework} runner {how}.{tail}", remedy)

    def close(self) -> None:
        """End the process, and free the memory of its models."""
        self._child.close()


def _patience() -> float:
    try:
        return float(os.environ.get(_TIMEOUT, 600))
    except ValueError:
        raise UsageError(f"{_TIMEOUT} must be a number of seconds.") from None


_running: dict[tuple[str, str], Runner] = {}
_starting: dict[str, threading.Lock] = {}  # by framework, so that two can start at once


def runner(framework: str) -> Runner:
    """The framework's process, which is started if none is running."""
    interpreter = environments.find(framework)
    key = (framework, interpreter.python)
    with _starting.setdefault(framework, threading.Lock()):
        if key not in _running or not _running[key].is_alive:
            _running[key] = Runner(framework, interpreter)
        return _running[key]


@atexit.register
def close_all() -> None:
    """End every framework's process."""
    while _running:
        _running.popitem()[1].close()
