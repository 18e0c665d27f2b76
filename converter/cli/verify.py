"""Check that a converted checkpoint holds, loads and computes what its source does."""

from __future__ import annotations

import argparse

from .. import api
from .common import add_json, add_options, options_from, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("src", metavar="SRC")
    parser.add_argument("dst", metavar="DST")
    add_options(parser, without=("verify", "dry_run", "force"))
    add_json(parser)
    parser.add_argument("--junit", metavar="F", help="write a JUnit XML report")
    parser.add_argument("--markdown", metavar="F", help="write a Markdown summary")
    parser.add_argument("--html", metavar="F", help="write a page that plots the error by layer")


def run(arguments: argparse.Namespace) -> int:
    from ..verify.exports import check_report_paths, write_reports

    paths = {
        kind: path for kind in ("junit", "markdown", "html") if (path := getattr(arguments, kind))
    }
    check_report_paths(paths, [arguments.src, arguments.dst])
    report = api.verify(arguments.src, arguments.dst, options=options_from(arguments))
    write_reports(report, paths)
    return show(report, arguments)
