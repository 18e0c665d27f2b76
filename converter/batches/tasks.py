"""One piece of work as plain data, so that any process on any machine can do it."""

import os
from collections.abc import Callable
from typing import Any, TypedDict

from ..common import errors
from ..common.errors import ConverterError, ParityError
from ..common.records import Json
from ..common.report import Relayed, Report
from ..common.stamps import Stamps
from ..options import Options
from ..writing.ownership import Rights

# The names of each action's positional arguments.
_POSITIONAL = {
    "convert": ("src", "dst", "to"),
    "inspect": ("src", "select"),
    "verify": ("src", "dst", "level"),
}
ACTIONS = tuple(_POSITIONAL)


class Task(TypedDict):
    """What a worker is asked to do."""

    action: str
    arguments: tuple[str, ...]
    options: Json
    without: tuple[str, ...]  # the report's fields that are not worth sending back
    cwd: str
    rights: Json | None  # a batch's, over what lies at the output's path


class Answer(TypedDict, total=False):
    """A report with its text and its files, or else an error."""

    report: Json
    text: str
    reads: Stamps
    writes: Stamps
    error: str  # the name of its class
    problem: str
    remedy: str
    more: Json  # its further attributes


def task_for(
    action: str, arguments: tuple[Any, ...], options: Json, without: tuple[str, ...] = ()
) -> Task:
    """A task that runs in the current folder."""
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
        "rights": None,
    }


def perform(task: Task, progress: Callable[[int, int], None] | None = None) -> Answer:
    """Never raises, so one bad file cannot end the process."""

    try:
        report = _report(task, progress)
        fields = {key: value for key, value in report.items() if key not in task["without"]}
        return Answer(report=fields, text=str(report), reads=report.reads, writes=report.writes)
    except ConverterError as error:
        known = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        answer = Answer(error=known.__name__, problem=error.problem, remedy=error.remedy)
        answer["more"] = {"questions": error.questions, "remarks": error.remarks}
        if isinstance(error, errors.NotInstalledError):
            answer["more"]["lacks_library"] = error.lacks_library
        return answer
    except MemoryError:
        return {"error": "LimitError", "problem": "The work ran out of memory.", "remedy": ""}
    except Exception as error:
        problem = f"It failed unexpectedly: {type(error).__name__}: {error!s:.300}"
        return {"error": "ConverterError", "problem": problem, "remedy": ""}


def _report(task: Task, progress: Callable[[int, int], None] | None) -> Report:
    """The arguments are those of the public function. A failed check is a report like any other."""
    from ..commands import convert, inspect  # the parent of the workers needs neither

    if os.path.isdir(task["cwd"]):
        os.chdir(task["cwd"])
    values = {**dict(zip(_POSITIONAL[task["action"]], task["arguments"])), **task["options"]}
    if task["action"] == "inspect":
        return inspect.inspect(**values)
    if task["action"] == "verify":  # with a reference, it has only one of the two
        from ..commands import verify

        return verify.verify(values.pop("src", None), values.pop("dst", None), Options.of(values))
    src, dst = values.pop("src"), values.pop("dst")
    options = Options.of(values)
    rights = None if task["rights"] is None else Rights(**task["rights"])
    try:
        return convert.convert(src, dst, options, progress, rights)
    except ParityError as failure:
        report: Report = failure.report
        return report


def report_of(outcome: Answer) -> Report:
    """The report, or else the error, raised again."""
    if "error" in outcome:
        error = getattr(errors, outcome["error"])(outcome["problem"], outcome["remedy"])
        vars(error).update(outcome.get("more", {}))
        raise error
    report = Relayed(outcome["report"], outcome["text"])
    report.reads, report.writes = outcome["reads"], outcome["writes"]
    return report
