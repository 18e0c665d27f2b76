"""The errors, each with its exit code.

ConverterError        2
  UsageError          2
  SourceError         2
    LimitError        2
  MappingError        2
  OutputError         2
  RunnerError         2
  WorkerError         2
  NotInstalledError   3
  ParityError         1  (also an AssertionError)
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

_Error = TypeVar("_Error", bound="ConverterError")
_MOST_QUESTIONS = 100  # the rest are asked once these are answered


class ConverterError(Exception):
    """Says what is wrong and where; `remedy` says what to do.

    Where flags would settle it, `questions` holds the choices, as docs/service.md describes them.
    Where remarks stopped a conversion, `remarks` holds them as a report would.
    Where two models differ, `differences` holds the places, as docs/porting.md describes them.
    """

    exit_code = 2
    questions: Sequence[dict[str, Any]] = ()
    remarks: Sequence[dict[str, Any]] = ()
    differences: Sequence[dict[str, Any]] = ()

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def asking(self: _Error, *questions: dict[str, Any]) -> _Error:
        """The same error, with these questions."""
        self.questions = questions[:_MOST_QUESTIONS]
        return self

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}" if self.remedy else self.problem


class UsageError(ConverterError):
    """An option is wrong."""


class SourceError(ConverterError):
    """The input is missing, damaged or foreign."""


class LimitError(SourceError):
    """The input is past a stated limit."""


class MappingError(ConverterError):
    """The plan has open questions, or a mapping file or a saved plan is wrong."""


class OutputError(ConverterError):
    """The output exists, cannot hold a tensor, or cannot be written."""


class RunnerError(ConverterError):
    """A framework's process crashed, hung or could not build a model."""


class WorkerError(ConverterError):
    """A worker process died."""


class NotInstalledError(ConverterError):
    """A library or a framework is missing."""

    exit_code = 3
    lacks_library = True  # False where installing something would not help


class ParityError(ConverterError, AssertionError):
    """A check ran and failed. `report` is the whole report."""

    exit_code = 1

    def __init__(self, problem: str, remedy: str = "", report: Any = None) -> None:
        super().__init__(problem, remedy)
        self.report = report


def damaged(label: str, problem: str) -> SourceError:
    """The error for a file that contradicts its own format."""
    return SourceError(f"{label}: the file is damaged: {problem}.", "Get a fresh copy of it.")


def cut_off(label: str, detail: str) -> SourceError:
    """The error for a file that ends early."""
    return SourceError(
        f"{label}: the file is cut off (truncated): {detail}.",
        "A download or a save did not finish. Get a complete copy.",
    )


def missing_extra(what: str, extra: str) -> NotInstalledError:
    """The error for `what` needing an extra of ours that is not installed."""
    return NotInstalledError(
        f"{what} needs weightferry's '{extra}' extra, which is not installed.",
        f"In the weightferry checkout, run: pip install '.[{extra}]'",
    )


def listed(items: Iterable[str], most: int = 12) -> str:
    """One indented line per item, cut short after `most`."""
    lines = [f"  {item}" for item in items]
    if len(lines) > most + 1:
        lines[most:] = [f"  ... and {len(lines) - most} more"]
    return "\n".join(lines)


def nearest(word: str, choices: Iterable[str]) -> str:
    """A "Did you mean" sentence with a trailing space, or nothing."""
    from difflib import get_close_matches  # slow to load, and only errors need it

    found = get_close_matches(word, list(choices)[:5000], n=1)
    return f"Did you mean '{found[0]}'? " if found else ""
