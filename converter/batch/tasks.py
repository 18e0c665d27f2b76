"""One piece of work as plain data, so that any process on any machine can do it."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeAlias

from ..core import errors
from ..core.errors import ConverterError, ParityError
from ..core.options import Options
from ..core.report import Relayed, Report

Task: TypeAlias = dict[str, Any]  # action, arguments, options, and for a batch its rights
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

    from ..api import convert_with_rights
    from ..engine.ownership import Rights

    try:
        if os.path.isdir(task["cwd"]):
            os.chdir(task["cwd"])
        more: dict[str, Any] = {"progress": progress} if task["action"] == "convert" else {}
        try:
            if "rights" in task:
                options, rights = Options.of(task["options"]), Rights(**task["rights"])
                source, destination = task["arguments"]
                report = convert_with_rights(source, destination, options, progress, rights)
            else:
                action = getattr(converter, task["action"])
                report = action(*task["arguments"], **task["options"], **more)
        except ParityError as failure:
            report = failure.report
        text = str(report)
        return {
            "report": {k: v for k, v in report.items() if k not in task["without"]},
            "text": text,
            "reads": report.reads,
            "writes": report.writes,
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
    report = Relayed(outcome["report"], outcome["text"])
    report.reads, report.writes = outcome["reads"], outcome["writes"]
    return report
