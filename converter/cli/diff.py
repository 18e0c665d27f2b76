"""Compare two checkpoints, name by name, in any formats."""

import argparse

from .. import api
from .common import add_json, add_views, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add both checkpoints and the tolerances."""
    parser.add_argument("a", metavar="A")
    parser.add_argument("b", metavar="B")
    parser.add_argument(
        "--rtol", metavar="R", type=float, default=0.0, help="tolerance relative to A's values"
    )
    parser.add_argument("--atol", metavar="A", type=float, default=0.0, help="absolute tolerance")
    for flag, side in (("--select", "both"), ("--select-a", "A"), ("--select-b", "B")):
        parser.add_argument(flag, metavar="KEY", help=f"a path into {side}")
    add_views(parser, "A")
    parser.add_argument("--dtype", metavar="DTYPE", help="what those two round their results to")
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 if they differ."""
    names = ("rtol", "atol", "select", "select_a", "select_b", "dequantize", "merge_lora", "dtype")
    flags = {name: getattr(arguments, name) for name in names}
    return show(api.diff(arguments.a, arguments.b, **flags), arguments)
