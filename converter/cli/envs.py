"""List or install the frameworks that `verify` runs."""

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
    builds = install.add_mutually_exclusive_group()
    about = "take the CUDA builds that suit the driver (default: where a GPU is found)"
    builds.add_argument("--gpu", action="store_const", const=True, help=about)
    about = "take the usual builds, even beside a GPU"
    builds.add_argument("--cpu", dest="gpu", action="store_const", const=False, help=about)
    about = "the NVIDIA driver to suit, such as 535, if it is not this machine's"
    install.add_argument("--driver", metavar="VERSION", type=major_version, help=about)
    add_json(install)


def major_version(text: str) -> int:
    """535 of 535.104.05. argparse names this function where the text is no version."""
    return int(text.partition(".")[0])


def run(arguments: argparse.Namespace) -> int:
    """Both actions end by listing the environments."""

    if arguments.action == "install":
        install_environments(arguments.frameworks, arguments.force, arguments.gpu, arguments.driver)
    return show(list_environments(), arguments)
