"""List, show, check and infer mappings."""

from __future__ import annotations

import argparse

from .. import api
from ..commands import mappings
from ..common.stamps import present
from ..writing.report_files import check_reports, write_report
from .common import add_json, add_options, options_from, show

_NOT_FOR_INFERRING = (
    "to", "mapping", "layout", "like", "add_prefix", "mask", "dtype", "allow_overflow", "level",
    "max_shard_size", "expect_commit", "verify", "dry_run", "with_optimizer", "optimizer", "fsync",
    "plan", "save_plan",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the five actions."""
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
    inferring = actions.add_parser("infer", help="write what --like finds as a mapping file")
    inferring.add_argument("src", metavar="SRC")
    inferring.add_argument(
        "template", metavar="TEMPLATE", help="a fresh save of the target's model"
    )
    inferring.add_argument("-o", "--out", "--output", metavar="FILE", help="default: print it")
    add_options(inferring, without=_NOT_FOR_INFERRING)
    add_json(inferring)
    actions.add_parser("schema", help="print the JSON Schema of mapping files")


def run(arguments: argparse.Namespace) -> int:
    """Do the action that was named."""
    if arguments.action == "schema":
        print(mappings.schema_text(), end="")
        return 0
    if arguments.action == "infer":
        return _infer(arguments)
    if arguments.action == "check":
        return show(mappings.check(arguments.mapping, arguments.src), arguments)
    if arguments.action == "show":
        return show(mappings.describe(arguments.name), arguments)
    return show(mappings.listing(), arguments)


def _infer(arguments: argparse.Namespace) -> int:
    report = api.infer_mapping(arguments.src, arguments.template, options=options_from(arguments))
    if not arguments.out:
        return show(report, arguments)
    check_reports([arguments.out], present(report.reads), arguments.force)
    write_report(arguments.out, report["mapping"])
    return show(report, arguments, f"Wrote {arguments.out}")
