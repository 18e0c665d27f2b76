"""Convert a checkpoint to another framework or format."""

from __future__ import annotations

import argparse

from .. import api
from ..common.errors import ParityError
from .common import add_json, add_options, options_from, progress_bar, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add SRC, DST and every option."""
    parser.add_argument(
        "src", metavar="SRC", help="a file, a folder, an archive or hf://OWNER/MODEL"
    )
    parser.add_argument("dst", metavar="DST", help="the file or folder to write")
    add_options(parser)
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """A failed check prints the whole report, and exits 1."""
    try:
        with progress_bar() as progress:
            report = api.convert(
                arguments.src, arguments.dst, options=options_from(arguments), progress=progress
            )
    except ParityError as failure:
        report = failure.report
    return show(report, arguments)
