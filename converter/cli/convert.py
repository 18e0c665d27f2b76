"""Convert a checkpoint to another framework or format."""

import argparse
from contextlib import nullcontext

from .. import api
from ..common.errors import ParityError
from .common import add_json, add_options, announcing, options_from, progress_bar, show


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
    options = options_from(arguments)
    runs_models = options.asks_for_a_check or options.source_model  # others spare the import
    try:
        with announcing() if runs_models else nullcontext(), progress_bar() as progress:
            report = api.convert(arguments.src, arguments.dst, options=options, progress=progress)
    except ParityError as failure:
        report = failure.report
    return show(report, arguments)
