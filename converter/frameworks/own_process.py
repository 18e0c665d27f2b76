"""Models and functions that live in the caller's own process, as they do in a notebook.

Each goes by a reference like any other, FILE.py:NAME. Where its framework is imported here, a
runner in this process uses the very object. Otherwise it is pickled into that file for a child.
"""

import importlib
import json
import os
import queue
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from ..common.errors import UsageError
from ..common.records import Json
from . import processes
from .child import building, serving
from .processes import Runner

_LOADER = """import importlib.util, pickle, sys
if sys.version_info[:2] != {version!r}:
    raise RuntimeError("a function cannot pass to another version of Python; name it as FILE.py:FUNCTION")
if not importlib.util.find_spec("cloudpickle"):
    spec = importlib.util.spec_from_file_location("cloudpickle", {cloudpickle!r})
    spec.loader.exec_module(sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec)))
sys.path += {folders!r}
with open({pickled!r}, "rb") as file:
    globals().update(pickle.load(file))
"""  # noqa: E501


class Held(NamedTuple):
    """The functions of one file that does not exist yet."""

    functions: Mapping[str, Any]
    imports: Sequence[str]  # as a model's file would have them
    saved_as: str = ""  # where a live model's weights, as they are, have been put


_held: dict[str, Held] = {}


@contextmanager
def holding(path: str, held: Held) -> Iterator[None]:
    """Meanwhile, references to the file at `path` lead to these functions."""
    module = ModuleType(os.path.basename(path))
    vars(module).update(held.functions)
    _held[path], building.HELD_FILES[path] = held, module
    open(path, "w").close()
    try:
        yield
    finally:
        del _held[path], building.HELD_FILES[path]


def held_for(reference: str) -> Held | None:
    """Return what a reference leads to, if that lives in this process."""
    return _held.get(reference.rpartition(":")[0])


def runner_for(reference: str, framework: str) -> Runner:
    """Return the runner that can build this model."""
    if held_for(reference) and framework in sys.modules:
        return runner_here(framework)
    return processes.runner(framework)


def passed_to(runner: Runner, reference: str) -> str:
    """Return a reference, after seeing to it that the runner can follow it."""
    held, path = held_for(reference), reference.rpartition(":")[0]
    if held and not isinstance(runner, RunnerHere) and not os.path.getsize(path):
        _write(path, held)
    return reference


def _write(path: str, held: Held) -> None:
    """A function's own module may import another framework, so only what it uses is passed."""
    import cloudpickle

    names = {getattr(function, "__module__", "") for function in held.functions.values()}
    files = {m: getattr(m, "__file__", None) for m in filter(None, map(sys.modules.get, names))}
    own = [module for module, file in files.items() if file and "-packages" not in file]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        with open(f"{path}.pickle", "wb") as file:
            cloudpickle.dump(dict(held.functions), file)
    except Exception as error:
        raise UsageError(
            f"{next(iter(held.functions))} cannot pass to its framework's process ({error}).",
            "Import that framework first, or name the function as FILE.py:FUNCTION.",
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    folders = [os.getcwd(), *(os.path.dirname(files[module] or "") for module in own)]
    facts = {"version": sys.version_info[:2], "cloudpickle": cloudpickle.__file__}
    with open(path, "w", encoding="utf-8") as loader:
        loader.write(_LOADER.format(**facts, folders=folders, pickled=f"{path}.pickle"))


class RunnerHere(Runner):
    """A runner with no process. It changes no global setting, and leaves each model as it was."""

    def __init__(self, framework: str) -> None:
        self.framework, self.gpu, self.has_cuda, self.cuda_problem = framework, None, False, ""
        self.implementation = importlib.import_module(f".{framework}.runner", __package__).RUNNER()
        self.version = self.ask("hello")["version"]
        self._requests: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Json] = queue.SimpleQueue()

    @property
    def is_alive(self) -> bool:
        return True

    def close(self) -> None:
        """It has nothing to end."""

    def keep_weights(self, side: str) -> Any:
        """Leave a model the weights that it was given. One that holds none returns them."""
        return self.implementation.keep_weights(self.implementation.models[side])

    def _exchange(self, request: Json, effort: float) -> Json:
        """A run that waits for answers needs a thread. All else stays on the caller's."""
        request = json.loads(json.dumps(request, default=os.fspath))
        if request["action"] == "follow":
            self._requests, self._replies = queue.SimpleQueue(), queue.SimpleQueue()
            threading.Thread(target=self._follow, args=[request], daemon=True).start()
        elif request["action"] == "answer":
            self._requests.put(request)
        else:
            self._replies = queue.SimpleQueue()
            self._replies.put(self._reply_to(request))
        reply: Json = json.loads(json.dumps(self._replies.get()))
        return reply

    def _follow(self, request: Json) -> None:
        self._replies.put(self._reply_to(request))

    def _reply_to(self, request: Json) -> Json:
        def converse(event: Json) -> Json:
            self._replies.put(event)
            return self._requests.get()

        return serving.reply_to(request, lambda: self.implementation, converse)


@cache
def runner_here(framework: str) -> RunnerHere:
    """Return this process's runner for a framework."""
    return RunnerHere(framework)
