"""`python start.py FRAMEWORK`: answers requests, one line of JSON each, until its input ends."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import json
import os
import sys
import types
from collections.abc import Callable
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_FRAMEWORKS = os.path.dirname(_HERE)


def _module(name: str) -> Any:
    """Imports `frameworks/` as a package of its own: weightferry is not installed here."""
    if "weightferry_runners" not in sys.modules:
        here = os.path.realpath(_HERE)
        sys.path[:] = [path for path in sys.path if os.path.realpath(path) != here]
        package = sys.modules["weightferry_runners"] = types.ModuleType("weightferry_runners")
        package.__path__ = [_FRAMEWORKS]
    return importlib.import_module(f"weightferry_runners.{name}")


def _runner(framework: str) -> Any:
    return _module(f"{framework}.runner").RUNNER()


def serve(make_framework: Callable[[], Any]) -> None:
    """Frameworks and users' models print and read freely, so the pipes are moved out of reach."""
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.version_info >= (3, 14):
        faulthandler.enable(c_stack=False)  # that would push the cause out of the last lines
    else:
        faulthandler.enable()

    def converse(reply: Any) -> Any:
        """Send a reply, and give the next request."""
        if reply is not None:
            print(json.dumps({"reply": reply}), file=replies, flush=True)
        line = requests.readline()
        return json.loads(line) if line else os._exit(0)

    framework, reply = functools.cache(make_framework), None
    while True:
        request = converse(reply)
        with contextlib.suppress(OSError):  # then a relative path fails, and names itself
            os.chdir(request.pop("cwd"))
        reply = _module("child.serving").reply_to(request, framework, converse)


def _lift_memory_limit() -> None:
    """A worker's limit is for parsing files. A framework reserves far more than it uses."""
    with contextlib.suppress(ImportError, OSError, ValueError):
        resource = importlib.import_module("resource")  # POSIX only
        resource.setrlimit(resource.RLIMIT_DATA, (resource.getrlimit(resource.RLIMIT_DATA)[1],) * 2)


if __name__ == "__main__":
    _lift_memory_limit()
    serve(lambda: _runner(sys.argv[1]))
