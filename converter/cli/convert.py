"""Convert a checkpoint to another framework or format."""

import argparse
from collections.abc import Iterable
from contextlib import nullcontext

from .. import api
from ..common.errors import MappingError, ParityError
from ..common.stamps import present
from ..writing.report_files import check_reports, sealed, write_report
from .common import add_json, add_options, announcing, options_from, progress_bar, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add SRC, DST and every option."""
    parser.add_argument(
        "src", metavar="SRC", help="a file, a folder, an archive or hf://OWNER/MODEL"
    )
    parser.add_argument("dst", metavar="DST", help="the file or folder to write")
    add_options(parser)
    add_json(parser)
    about = "write a page of the report, or of the places where the two models differ"
    parser.add_argument("--html", metavar="F", help=about)


def run(arguments: argparse.Namespace) -> int:
    """A failed check prints the whole report, and exits 1."""
    options = options_from(arguments)
    runs_models = options.asks_for_a_check or options.source_model  # others spare the import
    _check_page(arguments, ())
    try:
        with announcing() if runs_models else nullcontext(), progress_bar() as progress:
            report = api.convert(arguments.src, arguments.dst, options=options, progress=progress)
    except ParityError as failure:
        report = failure.report
    except MappingError as failure:
        if arguments.html and failure.differences:
            from ..reports.html import html_of_differences

            write_report(arguments.html, sealed(html_of_differences(failure.differences)))
        raise
    if arguments.html:
        from ..reports.html import html

        _check_page(arguments, present(report.reads | report.writes))
        write_report(arguments.html, sealed(html(report)))
    return show(report, arguments)


def _check_page(arguments: argparse.Namespace, files: Iterable[str]) -> None:
    """Raise unless the page may be written. `files` are others that the conversion uses."""
    if arguments.html:
        models = (
            model.rpartition(":")[0]
            for model in (arguments.source_model, arguments.target_model)
            if model
        )
        named = arguments.src, arguments.dst, arguments.like, arguments.inputs, *models, *files
        check_reports([arguments.html], filter(None, named), arguments.force)
