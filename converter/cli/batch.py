"""Convert many checkpoints: globs, folders or a manifest."""

import argparse
from dataclasses import fields

from .. import api
from ..options import Options
from .common import add_json, add_options, progress_bar, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments, and every option of `convert`."""
    parser.add_argument("sources", metavar="MANIFEST|GLOB|FOLDER", nargs="+")
    parser.add_argument("--out", metavar="DIR", help="the folder or URL that the outputs go to")
    parser.add_argument(
        "--to", metavar="FORMAT", action="append", help="what to write (repeatable)"
    )
    parser.add_argument(
        "--jobs", metavar="N", type=int, help="how many at once (default: the cores)"
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    add_json(parser)
    parser.add_argument("--junit", metavar="F", help="write a JUnit XML report")
    parser.add_argument("--csv", metavar="F", help="write a CSV report")
    add_options(parser, without=("to",))


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 if any item failed."""
    flags = {o.name: value for o in fields(Options) if (value := getattr(arguments, o.name))}
    with progress_bar() as progress:
        report = api.batch(
            arguments.sources,
            arguments.out,
            jobs=arguments.jobs,
            ray=arguments.ray,
            junit=arguments.junit,
            csv=arguments.csv,
            progress=progress,
            **flags,
        )
    return show(report, arguments)
