"""Check that a converted checkpoint holds, loads and computes what its source does."""

import argparse

from .. import api
from ..common.stamps import present
from ..reports.html import html
from ..reports.markdown import markdown
from ..reports.verification import junit
from ..writing.report_files import check_reports, sealed, write_report
from .common import add_json, add_options, announcing, options_from, show

_WRITERS = {"junit": junit, "markdown": markdown, "html": html}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add SRC, DST, the options of `convert`, and the reports."""
    parser.add_argument("src", metavar="SRC", help="leave it out with --reference")
    parser.add_argument("dst", metavar="DST").required = False  # then the first one is DST
    add_options(parser, without=("verify", "dry_run", "save_plan", "stream"))
    add_json(parser)
    parser.add_argument("--junit", metavar="F", help="write a JUnit XML report")
    parser.add_argument("--markdown", metavar="F", help="write a Markdown summary")
    parser.add_argument("--html", metavar="F", help="write a page that plots the error by layer")


def run(arguments: argparse.Namespace) -> int:
    """The reports' paths are checked before the work, and again once all inputs are known."""

    paths = {kind: path for kind in _WRITERS if (path := getattr(arguments, kind))}
    named = arguments.src, arguments.dst, arguments.like, arguments.plan, arguments.reference
    check_reports(paths.values(), filter(None, named), arguments.force)
    with announcing():
        report = api.verify(arguments.src, arguments.dst, options=options_from(arguments))
    check_reports(paths.values(), present(report.reads), arguments.force)
    for kind, path in paths.items():
        write_report(path, sealed(_WRITERS[kind](report)))
    return show(report, arguments)
