"""Serve POST /convert."""

from __future__ import annotations

import argparse
import importlib

from ..core.errors import UsageError, missing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", metavar="H", default="127.0.0.1")
    parser.add_argument("--port", metavar="P", type=int, default=8000)


def run(arguments: argparse.Namespace) -> int:
    if not 0 <= arguments.port < 1 << 16:
        raise UsageError(f"--port {arguments.port}: a port is from 0 to 65535.")
    try:
        server = importlib.import_module("server.app")
    except ImportError:
        raise missing_extra("`weightferry serve`", "server") from None
    server.serve(arguments.host, arguments.port)
    return 0
