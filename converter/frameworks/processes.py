"""A framework in a child process. It starts once, and is reused."""

import atexit
import os
import re
import threading
from typing import Any

from ..common.child_process import ChildEnded, ChildProcess
from ..common.errors import NotInstalledError, RunnerError, UsageError
from ..common.limits import CORES
from ..common.records import Json
from . import environments
from .child.messages import ON_A_GPU, THREADS
from .environments import Interpreter
from .gpus import Gpu, variables_for

_START = os.path.join(os.path.dirname(os.path.abspath(__file__)), "child", "start.py")
_TIMEOUT = "WEIGHTFERRY_RUNNER_TIMEOUT"
_NO_MEMORY = re.compile(
    r"out.?of.?memory|MemoryError|Resource.?Exhausted|\bOOM\b"
    r"|can.?t allocate|bad_alloc|ALLOC_FAILED",
    re.IGNORECASE,
)
# After such an error, CUDA may refuse all further work in that process.
_OF_THE_GPU = re.compile(r"CUDA.?(\w+ )?error|CU(BLAS|DNN)_STATUS|device-side", re.IGNORECASE)
_DOING = {
    "describe_inputs": "make the example input",
    "try_inputs": "run the model",
    "trace_model": "trace the model",
    "record": "run the model",
    "follow": "run the model",
    "answer": "run the model",
    "run_in_training": "run the model in training mode",
    "backward": "compute the gradients",
    "train_steps": "train the model",
}
_EXACT = 1e-5  # a product of matrices is 100 times closer than this in float32, and further in TF32


class Refused(RunnerError):
    """The runner is well, but the framework raised an error for this request."""

    def __init__(self, problem: str, remedy: str = "", cause: str = "") -> None:
        super().__init__(problem, remedy)
        self.cause = cause or problem
        self.lacks_memory = bool(_NO_MEMORY.search(self.cause))


class LacksModule(NotInstalledError):
    """A runner cannot import a module. `lines` are the user's that asked for it, if any did."""

    def __init__(self, framework: str, module: str, lines: str) -> None:
        problem = f"The Python for {framework} cannot import '{module}'"
        remedy = environments.not_installed(framework, problem).remedy
        if lines:
            variable = f"WEIGHTFERRY_PYTHON_{framework.upper()}"
            remedy = (
                "Install it there (`weightferry envs list` shows that Python), add its folder to "
                f"PYTHONPATH, or set {variable} to a Python that has it."
            )
        super().__init__(f"{problem}:\n{lines}" if lines else f"{problem}.", remedy)
        self.module = module


class GpuFailed(RunnerError):
    """A runner on a GPU crashed, ran out of memory, or met an error of CUDA's. It has ended."""


class Runner:
    """The parent's end of one framework's process."""

    def __init__(self, framework: str, interpreter: Interpreter, gpu: Gpu | None = None) -> None:
        """With a GPU, it sees that one alone, and computes there."""
        self.framework, self.gpu = framework, gpu
        self._lock = threading.Lock()
        command = [interpreter.python, _START, framework]
        variables = {**interpreter.variables(), THREADS: str(min(CORES, 8))}
        if gpu:
            variables.update({**variables_for(gpu), ON_A_GPU: "1"})
        try:
            self._child = ChildProcess(command, variables, keeps_log=True)
        except OSError as error:
            problem = f"{interpreter.python} does not start: {error.strerror}."
            raise environments.not_installed(framework, problem) from None
        try:
            hello = self.ask("hello")
        except BaseException:
            self.close()
            raise
        self.version: str = hello["version"]
        self.has_cuda: bool = hello["cuda"]  # it sees a GPU, which does not show that kernels run
        self.cuda_problem: str = hello.get("cuda_problem", "")  # of a build for CUDA that sees none

    def __str__(self) -> str:
        return f"{self.framework} {self.version}"

    @property
    def is_alive(self) -> bool:
        """Whether it can still be asked."""
        return self._child.is_alive

    def ask(self, action: str, *, effort: float = 1, **arguments: Any) -> Json:
        """Call the runner's method `action`; see child/base.py. `effort` multiplies its time."""
        reply = self._exchange({"action": action, **arguments}, effort)
        if module := reply.get("missing_module"):
            raise LacksModule(self.framework, module, reply["traceback"] if reply["own"] else "")
        if "error" in reply:
            refusal = Refused(
                f"{self.framework} failed to {_DOING.get(action, action)}:\n{reply['traceback']}",
                cause=reply["error"],
            )
            if self.gpu and (refusal.lacks_memory or _OF_THE_GPU.search(refusal.cause)):
                self.close()
                how = "ran out of the GPU's memory" if refusal.lacks_memory else "failed"
                raise GpuFailed(f"It {how} ({refusal.cause:.300}).")
            raise refusal
        return reply

    def _exchange(self, request: Json, effort: float) -> Json:
        seconds = effort * _patience()
        try:
            with self._lock:
                reply: Json = self._child.ask({**request, "cwd": os.getcwd()}, seconds)
        except TimeoutError:
            remedy = f"If it is only slow, raise {_TIMEOUT}."
            raise self._failure(f"did not answer in {seconds:g} s", remedy) from None
        except ChildEnded as end:
            remedy = "`weightferry envs list` shows which Python it is."
            raise self._failure(end.how, remedy) from None
        return reply

    def _failure(self, how: str, remedy: str) -> RunnerError:
        lines = [f"  {line:.300}" for line in self._child.last_lines()]
        tail = " Its last lines:\n" + "\n".join(lines) if lines else ""
        kind = GpuFailed if self.gpu else RunnerError
        return kind(f"The {self.framework} runner {how}.{tail}", remedy)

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
_unusable: dict[tuple[str, str, str], str] = {}  # why, by Python, framework and GPU


def runner(framework: str) -> Runner:
    """The framework's process, which is started if none is running."""
    interpreter = environments.find(framework)
    key = (framework, interpreter.python)
    with _starting.setdefault(framework, threading.Lock()):
        if key not in _running or not _running[key].is_alive:
            _running[key] = Runner(framework, interpreter)
        return _running[key]


def runner_on(framework: str, gpu: Gpu) -> Runner:
    """The framework's process for a GPU, once a real kernel has run there. Else GpuFailed.

    It is apart from the usual one, since a build with no code for the GPU aborts its process.
    """
    interpreter = environments.find(framework)
    key = (f"{framework} on a GPU", interpreter.python)
    if problem := _unusable.get((interpreter.python, framework, gpu.id)):
        raise GpuFailed(problem)
    if earlier := _running.pop(key, None):
        if earlier.is_alive and earlier.gpu and earlier.gpu.id == gpu.id:
            return _running.setdefault(key, earlier)
        earlier.close()
    try:
        started = _running[key] = Runner(framework, interpreter, gpu)
        _probe(started)
    except RunnerError as error:
        if failed := _running.pop(key, None):
            failed.close()
        problem = f"A test kernel did not run. {getattr(error, 'cause', error.problem)}"
        if not _NO_MEMORY.search(problem):  # that may pass
            _unusable[interpreter.python, framework, gpu.id] = problem
        raise GpuFailed(problem) from None
    return started


def _probe(started: Runner) -> None:
    reply = started.ask("probe", device="cuda", dtype="float32")
    if not reply["device"].startswith("cuda"):
        raise GpuFailed("The framework ran it on the CPU.")
    if not reply["off_by"] < _EXACT:
        raise GpuFailed(f"Its result is off by {reply['off_by']:.0e}, as if TF32 were still on.")


@atexit.register
def close_all() -> None:
    """End every framework's process."""
    _unusable.clear()
    while _running:
        _running.popitem()[1].close()
