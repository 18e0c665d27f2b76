"""Show what a checkpoint holds."""

import argparse

from .. import api
from .common import add_json, add_views, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add SRC, and what else may be measured."""
    parser.add_argument(
        "src", metavar="SRC", help="a file, a folder, an archive or hf://OWNER/MODEL"
    )
    parser.add_argument(
        "--select", metavar="KEY", help="a path into a nested checkpoint; . is everything"
    )
    parser.add_argument("--hash", action="store_true", help="add each tensor's SHA-256")
    parser.add_argument("--stats", action="store_true", help="add NaN, infinities and ranges")
    parser.add_argument("--mask", metavar="FILE", help="pruning masks, to show the sparsity")
    parser.add_argument(
        "--expect-commit", metavar="SHA", help="warn unless the run's marker is this one"
    )
    parser.add_argument(
        "--show-config",
        action="store_true",
        help="print the run's config.yml, which may hold secrets",
    )
    add_views(parser, "SRC")
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Print what it holds."""
    names = ("hash", "stats", "mask", "expect_commit", "dequantize", "merge_lora", "show_config")
    flags = {name: getattr(arguments, name) for name in names}
    return show(api.inspect(arguments.src, arguments.select, **flags), arguments)
