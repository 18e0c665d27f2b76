"""Serve conversions over HTTP, with jobs and a web page."""

import argparse

from ..common.lazy import optional
from ..options import as_flag

_FLAGS = {
    "host": ("H", "where to listen (default: 127.0.0.1)"),
    "port": ("P", "default: 8000"),
    "data_dir": ("DIR", "for jobs and their files (default: below ~/.local/state/weightferry)"),
    "workers": ("N", "conversions at once (default: 2 to 4, by the cores)"),
    "max_queue": ("N", "jobs uploading, queued or running (default: 64)"),
    "max_upload": ("SIZE", "of one request (default: 100GB)"),
    "max_disk": ("SIZE", "of all jobs together (default: no quota)"),
    "min_free": ("SIZE", "disk space to leave (default: 100MB)"),
    "max_memory": ("SIZE", "of one worker (default: 4GB)"),
    "max_seconds": ("S", "of one job (default: 3600)"),
    "keep_seconds": ("S", "until a result expires (default: 3600)"),
    "stop_seconds": ("S", "that running work gets at a stop (default: 30)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each of the service's settings."""
    parser.epilog = (
        "Each flag is also a variable, such as WEIGHTFERRY_DATA_DIR or WEIGHTFERRY_TOKENS."
    )
    for name, (metavar, about) in _FLAGS.items():
        parser.add_argument(as_flag(name), metavar=metavar, help=about)
    parser.add_argument(
        "--token", dest="tokens", action="append", metavar="T", help="a bearer token (repeatable)"
    )
    parser.add_argument(
        "--allow-host",
        dest="allow_hosts",
        action="append",
        metavar="NAME",
        help="with no token, also answer to this name (repeatable)",
    )
    parser.add_argument(
        "--allow-anonymous",
        action="store_true",
        default=None,
        help="listen beyond loopback with no token",
    )


def run(arguments: argparse.Namespace) -> int:
    """Serve until a signal comes."""
    server = optional("weightferry.server.app", "`weightferry serve`", "server")
    server.serve(
        **{
            name: getattr(arguments, name)
            for name in (*_FLAGS, "tokens", "allow_anonymous", "allow_hosts")
        }
    )
    return 0
