"""List, show, check, infer and learn mappings."""

import argparse
import os

from .. import api
from ..commands import mappings
from ..common.names import as_hub_url, is_url
from ..common.stamps import present
from ..options import Trait, names_with
from ..writing.report_files import check_reports, write_report
from .common import add_json, add_options, options_from, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the six actions."""
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="the models that are known, and how well")
    listing.add_argument(
        "words",
        metavar="WORD",
        nargs="*",
        help="words to search for; or one model, to see its verdict for each target",
    )
    add_json(listing)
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
    add_options(inferring, without=names_with(Trait.NO_INFER))
    add_json(inferring)
    learning = actions.add_parser("learn", help="run both models, and write what they show")
    learning.add_argument("src", metavar="SRC")
    learning.add_argument("-o", "--out", "--output", metavar="FILE", help="default: print it")
    add_options(learning, only=Trait.LEARN)
    add_json(learning)
    actions.add_parser("schema", help="print the JSON Schema of mapping files")


def run(arguments: argparse.Namespace) -> int:
    """Do the action that was named."""
    if arguments.action == "schema":
        print(mappings.schema_text(), end="")
        return 0
    if arguments.action in ("infer", "learn"):
        return _write(arguments)
    if arguments.action == "check":
        return show(mappings.check(arguments.mapping, arguments.src), arguments)
    if arguments.action == "show":
        return show(mappings.describe(arguments.name), arguments)
    if len(arguments.words) == 1 and _names_a_model(arguments.words[0]):
        from ..commands.outlook import outlook

        return show(outlook(arguments.words[0]), arguments)
    return show(mappings.listing(" ".join(arguments.words)), arguments)


def _names_a_model(word: str) -> bool:
    """Return whether a word is a source, and not something to search for."""
    is_a_model = os.path.isfile(word) or os.path.isfile(os.path.join(word, "config.json"))
    return is_url(as_hub_url(word)) or is_a_model or ("/" in word and os.path.isdir(word))


def _write(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    if arguments.action == "infer":
        report = api.infer_mapping(arguments.src, arguments.template, options=options)
    else:
        models = options.source_model or "", options.target_model or ""
        report = api.learn_mapping(arguments.src, *models, options=options)
    if not arguments.out:
        return show(report, arguments)
    check_reports([arguments.out], present(report.reads), arguments.force)
    write_report(arguments.out, report["mapping"])
    return show(report, arguments, f"Wrote {arguments.out}")
