"""Hands each request to the object that takes it, and turns an error into a reply."""

from __future__ import annotations

import os
import sysconfig
import traceback
from collections.abc import Callable
from typing import Any

from .messages import Reply

_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_INSTALLED = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen", "<string")
_SHOWN = 3  # of the last frames, and of the last ones in the user's own files


def reply_to(request: Reply, framework: Callable[[], Any], converse: Callable[[Any], Any]) -> Reply:
    """`converse` sends a reply from the middle of a request, and gives the next request."""
    try:
        action = request.pop("action")
        reply: Reply = getattr(_handler(framework(), action, converse), action)(**request)
    except (Exception, SystemExit) as error:  # a script may parse its arguments as it is imported
        return _described(error)
    return reply


def _handler(framework: Any, action: str, converse: Callable[[Any], Any]) -> Any:
    # These need numpy, and the lack of that must be a reply too.
    from . import examining, feeding, preparing, running, tracing, training

    kinds = running.Running, feeding.Feeding, examining.Examiner, training.Training
    handlers = framework, *(kind(framework) for kind in kinds), preparing.Preparing()
    found = next((handler for handler in handlers if hasattr(handler, action)), None)
    return found or tracing.Tracer(framework, converse)


def _described(error: BaseException) -> Reply:
    frames = traceback.extract_tb(error.__traceback__)
    others = [frame for frame in frames if not frame.filename.startswith((_OURS, "<frozen"))]
    own = [frame for frame in others if not frame.filename.startswith(_INSTALLED)]
    is_missing = isinstance(error, ModuleNotFoundError)
    last = {*map(id, own[-_SHOWN:]), *(() if is_missing else map(id, others[-_SHOWN:]))}
    summary = f"{type(error).__name__}: {str(error).strip():.1500}"
    places = [f"  {f.filename}:{f.lineno}: {f.line}" for f in others if id(f) in last]
    reply = {"error": summary, "traceback": "\n".join([*places, f"  {summary}"])}
    if is_missing:
        return {
            **reply,
            "missing_module": getattr(error, "name", "") or str(error),
            "own": bool(own),
        }
    return reply
