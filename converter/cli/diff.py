"""Compare two checkpoints, name by name, in any formats."""

from __future__ import annotations

import argparse

from .. import api
from .common import add_json, show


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
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Exits 1 if they differ."""
    flags = {
        name: getattr(arguments, name)
        for name in ("rtol", "atol", "select", "select_a", "select_b")
    }
    return show(api.diff(arguments.a, arguments.b, **flags), arguments)
