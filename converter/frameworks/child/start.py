"""`python start.py FRAMEWORK`: answers requests, one line of JSON each, until its input ends."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import json
import os
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_FRAMEWORKS = os.path.dirname(_HERE)


def _runner(framework: str) -> Any:
    """Imports `frameworks/` as a package of its own: weightferry is not installed here."""
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != os.path.realpath(_HERE)]
    package = sys.modules["weightferry_runners"] = types.ModuleType("weightferry_runners")
    package.__path__ = [_FRAMEWORKS]
    return importlib.import_module(f"weightferry_runners.{framework}.runner").RUNNER()


def _handler(framework: Any, action: str, converse: Callable[[Any], Any]) -> Any:
    """Whichever object takes this request."""
    running, examining, preparing, tracing = (
        importlib.import_module(f"weightferry_runners.child.{name}")
        for name in ("running", "examining", "preparing", "tracing")
    )
    others = running.Running(framework), examining.Examiner(framework), preparing.Preparing()
    handlers = framework, *others
    found = next((handler for handler in handlers if hasattr(handler, action)), None)
    return found or tracing.Tracer(framework, converse)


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

    framework = reply = None
    while True:
        request = converse(reply)
        try:
            os.chdir(request.pop("cwd"))
            framework, action = framework or make_framework(), request.pop("action")
            reply = getattr(_handler(framework, action, converse), action)(**request)
        except ModuleNotFoundError as error:
            reply = {"missing_module": error.name or str(error)}
        except Exception as error:
            frames = [
                f
                for f in traceback.extract_tb(error.__traceback__)
                if not f.filename.startswith(_FRAMEWORKS)
            ]
            summary = f"{type(error).__name__}: {str(error).strip():.1500}"
            places = [f"  {frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[-3:]]
            reply = {"error": summary, "traceback": "\n".join([*places, f"  {summary}"])}


def _lift_memory_limit() -> None:
    """A worker's limit is for parsing files. A framework reserves far more than it uses."""
    with contextlib.suppress(ImportError, OSError, ValueError):
        resource = importlib.import_module("resource")  # POSIX only
        resource.setrlimit(resource.RLIMIT_DATA, (resource.getrlimit(resource.RLIMIT_DATA)[1],) * 2)


if __name__ == "__main__":
    _lift_memory_limit()
    serve(lambda: _runner(sys.argv[1]))
