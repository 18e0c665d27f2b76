"""Run a source's model once, and store what `verify --reference` needs of it."""

import argparse

from .. import api
from ..options import Trait
from .common import add_json, add_options, announcing, options_from, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add SRC, the output, and the options that concern a source and its model."""
    parser.add_argument("src", metavar="SRC")
    parser.add_argument("-o", "--out", "--output", metavar="FILE.wfref", required=True)
    add_options(parser, only=Trait.RECORD)
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Write the reference."""
    with announcing():
        report = api.record(arguments.src, arguments.out, options=options_from(arguments))
    return show(report, arguments)
