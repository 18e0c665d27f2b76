"""One piece of work as plain data, so that any process on any machine can do it."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeAlias

from ..core import errors
from ..core.errors import ConverterError, ParityError
from ..core.report import Relayed, Report

Task: TypeAlias = dict[str, Any]  # action, arguments and options
Outcome: TypeAlias = dict[str, Any]  # report and text, or error, problem and remedy
ACTIONS = ("convert", "inspect", "verify")


def task_for(
    action: str, arguments: tuple[Any, ...], options: dict[str, Any], without: tuple[str, ...] = ()
) -> Task:
    """`without` names the report's fields that are not worth sending back."""
    if action not in ACTIONS:
        raise errors.UsageError(
            f"'{action}' is not an action.", f"Use one of {', '.join(ACTIONS)}."
        )
    return {
        "action": action,
        "arguments": arguments,
        "options": options,
        "without": without,
        "cwd": os.getcwd(),
    }


def perform(task: Task, progress: Callable[[int, int], None] | None = None) -> Outcome:
    """Never raises, so one bad file cannot end the process."""
    import converter

    try:
        if os.path.isdir(task["cwd"]):
            os.chdir(task["cwd"])
        more: dict[str, Any] = {"progress": progress} if task["action"] == "convert" else {}
        try:
            report = getattr(converter, task["action"])(
                *task["arguments"], **task["options"], **more
            )
        except ParityError as failure:
            report = failure.report
        text = str(report)
        return {
            "report": {k: v for k, v in report.items() if k not in task["without"]},
            "text": text,
        }
    except ConverterError as error:
        known = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        more = (
            {"lacks_library": error.lacks_library}
            if isinstance(error, errors.NotInstalledError)
            else {}
        )
        return {
            "error": known.__name__,
            "problem": error.problem,
            "remedy": error.remedy,
            "more": more,
        }
    except MemoryError:
        return {"error": "LimitError", "problem": "The work ran out of memory.", "remedy": ""}
    except Exception as error:
        problem = f"It failed unexpectedly: {type(error).__name__}: {error!s:.300}"
        return {"error": "ConverterError", "problem": problem, "remedy": ""}


def report_of(outcome: Outcome) -> Report:
    """The report, or else the error, raised again."""
    if "error" in outcome:
        error = getattr(errors, outcome["error"])(outcome["problem"], outcome["remedy"])
        vars(error).update(outcome.get("more", {}))
        raise error
    return Relayed(outcome["report"], outcome["text"])
