"""Rewrite a checkpoint so that it loads where its pickled code no longer exists."""

import argparse

from .. import api
from .common import add_json, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add SRC and an optional DST."""
    parser.add_argument("src", metavar="SRC")
    parser.add_argument("dst", metavar="DST", nargs="?", help="default: SRC.repaired")
    parser.add_argument("--force", action="store_true", help="allow replacing DST")
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Print what was removed and changed."""
    return show(api.repair(arguments.src, arguments.dst, force=arguments.force), arguments)
