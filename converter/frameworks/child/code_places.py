"""Where in a model's own code its layers are made and called, and which lines run between them."""

from __future__ import annotations

import inspect
import linecache
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from types import FrameType
from typing import Any
from unittest.mock import patch

from .messages import Reply

_OURS = ("weightferry_runners", "converter", "numpy", "einops", "typeguard", "wrapt", "decorator")
_ZOOS = (".models.", ".applications.")  # the parts of a framework that hold whole models
_LONGEST = 160  # characters of a line


class ModelCode:
    """Tells the model's code from the framework's, among the frames below `outermost`."""

    def __init__(self, packages: Sequence[str], outermost: FrameType) -> None:
        self._others = {*packages, *_OURS, *sys.stdlib_module_names} - {"__main__"}
        self._outermost = outermost

    def holds(self, frame: FrameType) -> bool:
        """Return whether a frame runs the model's own code."""
        module = str(frame.f_globals.get("__name__", ""))
        is_other = module.partition(".")[0] in self._others and not any(z in module for z in _ZOOS)
        return not is_other and frame.f_code.co_filename != "<string>"

    def callers(self) -> Iterator[FrameType]:
        """Yield the model's frames on the stack, the innermost first."""
        frame: FrameType | None = sys._getframe()
        while frame and frame is not self._outermost:
            if self.holds(frame):
                yield frame
            frame = frame.f_back


def place_of(frame: FrameType | None) -> str:
    """Return a frame's file and line, or "" for none."""
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


@contextmanager
def noting_origins(code: ModelCode, classes: Sequence[Any]) -> Iterator[dict[int, str]]:
    """Meanwhile, note by its id the line that makes each instance of these classes."""
    origins: dict[int, str] = {}

    def noting(initialise: Callable[..., None]) -> Callable[..., None]:
        @wraps(initialise)
        def noted(layer: Any, *arguments: Any, **keywords: Any) -> None:
            makers = (frame for frame in code.callers() if frame.f_locals.get("self") is not layer)
            origins[id(layer)] = place_of(next(makers, None))
            initialise(layer, *arguments, **keywords)

        # A framework may read it with `getfullargspec`, which ignores `wraps`.
        noted.__signature__ = inspect.signature(initialise)  # type: ignore[attr-defined]
        return noted

    with ExitStack() as stack:
        for base in classes:
            stack.enter_context(patch.object(base, "__init__", noting(base.__init__)))
        yield origins


class Journal:
    """What a run does outside its layers: each line of the model's code, and each module's call.

    An entry has a `place` and its `code`. That of a layer has its `owner` too.
    """

    def __init__(self, code: ModelCode, origins: dict[int, str]) -> None:
        self._code, self._origins = code, origins
        self.entries: list[Reply] = []

    @contextmanager
    def tracing(self, is_on: bool = True) -> Iterator[None]:
        """Meanwhile, lines are noted; or they are not, as inside a layer."""
        earlier = sys.gettrace()
        sys.settrace(self._on_call if is_on else None)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self._on_line if self._code.holds(frame) else None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            self._add_line(frame)
        elif event == "return":
            self._add_line(next((f for f in self._code.callers() if f is not frame), None))
        return self._on_line

    def _add_line(self, frame: FrameType | None) -> None:
        if frame:
            text = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
            self.entries.append({"place": place_of(frame), "code": text[:_LONGEST]})

    def add_module(self, module: Any, code: str, owner: int | None = None) -> None:
        """Note a module's call. The line that calls it goes on afterwards, so that follows."""
        caller = next(self._code.callers(), None)
        made_at = self._origins.get(id(module), "")
        entry: Reply = {"place": made_at or place_of(caller), "code": code[:_LONGEST]}
        if owner is not None:
            entry.update(owner=owner, place=place_of(caller) or made_at, made_at=made_at)
        self.entries.append(entry)
        self._add_line(caller)
