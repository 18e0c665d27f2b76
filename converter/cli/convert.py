"""Convert a checkpoint to another framework or format."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .. import api
from ..core.errors import ParityError
from .common import add_json, add_options, options_from, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "src", metavar="SRC", help="a file, a folder, an archive or hf://OWNER/MODEL"
    )
    parser.add_argument("dst", metavar="DST", help="the file or folder to write")
    add_options(parser)
    add_json(parser)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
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


def run(arguments: argparse.Namespace) -> int:
    try:
        with _progress_bar() as progress:
            report = api.convert(
                arguments.src, arguments.dst, options=options_from(arguments), progress=progress
            )
    except ParityError as failure:
        report = failure.report
    return show(report, arguments)
