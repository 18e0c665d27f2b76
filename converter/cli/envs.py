"""List or install the frameworks that `verify` runs."""

from __future__ import annotations

import argparse

from ..commands.envs import install_environments, list_environments
from ..frameworks.environments import FRAMEWORKS
from .common import add_json, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the actions `list` and `install`."""
    actions = parser.add_subparsers(dest="action", required=True)
    add_json(actions.add_parser("list", help="which interpreter runs each framework"))
    install = actions.add_parser("install", help="build an environment of its own for a framework")
    install.add_argument(
        "frameworks",
        metavar="FRAMEWORK",
        nargs="+",
        help=f"{', '.join(FRAMEWORKS)}, or all",
    )
    install.add_argument("--force", action="store_true", help="build it again")
    add_json(install)


def run(arguments: argparse.Namespace) -> int:
    """Both actions end by listing the environments."""

    if arguments.action == "install":
        install_environments(arguments.frameworks, arguments.force)
    return show(list_environments(), arguments)
