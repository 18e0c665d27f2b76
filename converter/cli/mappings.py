"""List, show and check mappings."""

from __future__ import annotations

import argparse

from .common import add_json, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add_json(actions.add_parser("list", help="the architectures and their layouts"))
    showing = actions.add_parser("show", help="each tensor's name in each layout")
    showing.add_argument("name", metavar="ARCH[/LAYOUT]")
    add_json(showing)
    checking = actions.add_parser(
        "check", help="find rules that collide, never match or cannot be inverted"
    )
    checking.add_argument(
        "mapping", metavar="FILE|FOLDER|ARCH", nargs="?", help="default: the whole registry"
    )
    checking.add_argument("src", metavar="SRC", nargs="?", help="a checkpoint to try the rules on")
    add_json(checking)
    actions.add_parser("schema", help="print the JSON Schema of mapping files")


def run(arguments: argparse.Namespace) -> int:
    from ..mapping import catalogue, checks, files

    if arguments.action == "schema":
        print(files.read_text(f"{files.BUILT_IN}/schema.json"), end="")
        return 0
    if arguments.action == "check":
        from ..engine.opened import open_weights

        tensors = open_weights(arguments.src).selection.tensors if arguments.src else None
        return show(checks.check(arguments.mapping, tensors), arguments)
    return show(
        catalogue.listing() if arguments.action == "list" else catalogue.describe(arguments.name),
        arguments,
    )
