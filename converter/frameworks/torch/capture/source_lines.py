"""Which statement of the model's own code is running, and which variables that assigns."""

from __future__ import annotations

import ast
import linecache
import re
from functools import cache
from types import FrameType
from typing import NamedTuple

from ...child.code_places import ModelCode, place_of


class Origin(NamedTuple):
    """Where an operation comes from."""

    place: str = ""
    statement: tuple[int, str, int] = (0, "", 0)  # its call, file and first line
    names: tuple[str, ...] = ()


def origin_in(code: ModelCode, call: int, caller: FrameType | None) -> Origin:
    """Return the running statement. `caller` is the model's frame that made the current call."""
    origin = Origin()
    for frame in code.callers():
        if frame is caller:
            break
        file = frame.f_code.co_filename
        statement = _statements(file).get(frame.f_lineno)
        line = statement.lineno if statement else frame.f_lineno
        origin = Origin(origin.place or place_of(frame), (call, file, line), _assigned(statement))
        if not isinstance(statement, ast.Return):  # what a function returns is named by its caller
            break
    return origin._replace(place=origin.place or place_of(caller))


def passing_answer(frame: FrameType) -> bool | None:
    """Return the answer with which a running check of the inputs passes; None for other code.

    Such a check only raises or warns, so the model computes the same without it.
    """
    statement = _statements(frame.f_code.co_filename).get(frame.f_lineno)
    if isinstance(statement, ast.If) and not statement.orelse:
        last = statement.body[-1]
        only_warns = len(statement.body) == 1 and re.match(r"[\w.]*warn\w*\(", ast.unparse(last))
        if not (isinstance(last, ast.Raise) or only_warns):
            return None
    elif not isinstance(statement, ast.Assert):
        return None
    is_negated = any(isinstance(node, ast.Not) for node in ast.walk(statement.test))
    return isinstance(statement, ast.Assert) != is_negated


@cache
def _statements(file: str) -> dict[int, ast.stmt]:
    """Return the innermost statement on each line of a file."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:  # it was edited after it ran
        return {}
    return {
        line: statement
        for statement in ast.walk(tree)
        if isinstance(statement, ast.stmt)
        for line in range(statement.lineno, (statement.end_lineno or 0) + 1)
    }


def _assigned(statement: ast.stmt | None) -> tuple[str, ...]:
    if isinstance(statement, ast.Assign):
        target = statement.targets[0]
    elif isinstance(statement, (ast.AugAssign, ast.AnnAssign)):
        target = statement.target
    else:
        return ()
    names = []
    for part in target.elts if isinstance(target, ast.Tuple) else [target]:
        while isinstance(part, ast.Subscript):
            part = part.value
        names.append(part.id if isinstance(part, ast.Name) else "")
    return tuple(names)
