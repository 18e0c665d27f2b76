"""What the commands share: flags made from the options object, and printing a report."""

import argparse
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from ..common.names import printable
from ..common.report import Report
from ..options import TASKS, Options, Trait, as_flag


def add_options(
    parser: argparse.ArgumentParser, without: Collection[str] = (), only: Trait | None = None
) -> None:
    """A flag for each option, grouped by task."""
    groups = {task: parser.add_argument_group(title) for task, title in TASKS.items()}
    for option in fields(Options):
        if option.name in without or (only and only not in option.metadata["traits"]):
            continue
        add = groups[option.metadata["task"]].add_argument
        flag, about = as_flag(option.name), option.metadata["help"]
        metavar = option.metadata["metavar"]
        if isinstance(option.default, bool):
            add(flag, action="store_true", help=about)
        elif isinstance(option.default, tuple):
            add(flag, action="append", metavar=metavar, help=f"{about} (repeatable)")
        else:
            add(flag, metavar=metavar, help=about)


def add_views(parser: argparse.ArgumentParser, base: str) -> None:
    """Add --dequantize and --merge-lora, for a command that takes no other options."""
    about = "read quantised and sparse weights as plain ones"
    parser.add_argument("--dequantize", action="store_true", help=about)
    parser.add_argument("--merge-lora", metavar="ADAPTER", help=f"merge this adapter into {base}")


def options_from(arguments: argparse.Namespace) -> Options:
    """The options that a parser from `add_options` has read."""
    return Options.of({o.name: getattr(arguments, o.name, None) for o in fields(Options)})


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add --json."""
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of text")


def show(report: Report, arguments: argparse.Namespace, text: str = "") -> int:
    """Print a report, or `text` in its place, and give the exit code."""
    print(report.to_json() if arguments.json else text or report)
    for warning in report.open_warnings():
        print(f"warning: {printable(warning)}", file=sys.stderr)
    return 0 if report else 1


@contextmanager
def announcing() -> Iterator[None]:
    """Meanwhile, what a check says before it starts goes to stderr, such as its need of memory."""
    import logging

    logger, handler = logging.getLogger("weightferry"), logging.StreamHandler()
    said: set[str] = set()

    def is_new(record: Any) -> bool:  # a check may try several plans
        is_said = record.getMessage() in said
        said.add(record.getMessage())
        return not is_said

    handler.addFilter(is_new)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws a bar, or None where there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    )
    bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
    task = bar.add_task("")

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if done < total:
            bar.start()  # not sooner: a download draws its own bars
        elif bar.live.is_started:
            bar.stop()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
