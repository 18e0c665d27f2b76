"""An output behind a URL is made on the local disk, and then sent, its indexes last."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..core.errors import ConverterError, OutputError, UsageError
from ..core.options import Options
from ..core.report import Report
from ..formats import remote
from .staging import INDEXES

_PART = 16 << 20


def _files(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (os.path.relpath(os.path.join(parent, name), folder) for name in names)


def _mirror(system: Any, home: str, entry: str, folder: str, url: str) -> None:
    """Empty stand-ins for what the output could replace, so that the local rules apply to it."""
    stem = os.path.splitext(entry)[0]
    for name, found in remote.listing(system, home, url).items():
        if name.startswith(stem) or name == "checkpoint":
            is_own = found["type"] == "directory" and name == entry
            paths = remote.retried(url, partial(system.find, found["name"])) if is_own else []
            for path in [*paths, *([found["name"]] if found["type"] != "directory" else [])]:
                relative = path[len(home) :].lstrip("/")
                if ".." not in relative.split("/") and not relative.endswith("/"):
                    os.makedirs(
                        os.path.dirname(local := os.path.join(folder, relative)), exist_ok=True
                    )
                    open(local, "w").close()
                    os.utime(local, (0, 0))


def _send(system: Any, local: str, path: str) -> None:
    """The object appears when its last part has arrived."""
    if "file" in system.protocol:
        system.makedirs(path.rpartition("/")[0], exist_ok=True)
    parts = {"chunksize": _PART, "max_concurrency": 2} if "s3" in system.protocol else {}
    system.put_file(local, path, **parts)


def convert_to_url(
    src: str, url: str, options: Options, convert: Callable[[str], Report]
) -> Report:
    """`convert` writes to the local path that it is given."""
    system, path = remote.filesystem(url)
    home, _, entry = path.rpartition("/")
    if not home or entry in (".", ".."):
        raise UsageError(f"{url}: it names no file or folder in a bucket.")
    for source in filter(None, (src, options.like)):
        other, own = (
            remote.filesystem(source) if "://" in source else (None, os.path.abspath(source))
        )
        is_same = other is system or (other is None and "file" in system.protocol)
        if is_same and path in (
            own,
            own.rpartition("/")[0],
            own.removesuffix(".index"),
            own.removesuffix(".index.json"),
        ):
            raise OutputError(
                f"{url}: it is the source, or holds it. A source is never changed.",
                "Pick another name for the output.",
            )
    base = url.rstrip("/").rpartition("/")[0]
    with tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
        _mirror(system, home, entry, folder, url)
        before = set(_files(folder))
        try:
            report = convert(os.path.join(folder, entry) + "/" * url.endswith("/"))
        except ConverterError as error:
            error.problem = error.problem.replace(folder, base)
            raise
        after = set(_files(folder))
        new = {name for name in after if os.path.getmtime(os.path.join(folder, name))}
        # An old index goes first, so that no mixture of old and new files opens.
        leaving = (before - after) | {name for name in before & new if name.endswith(INDEXES)}
        try:
            for name in sorted(leaving, key=lambda name: not name.endswith(INDEXES)):
                remote.retried(url, partial(system.rm_file, f"{home}/{name}"), OutputError)
            for name in sorted(new, key=lambda name: (name.endswith(INDEXES), name)):
                remote.retried(
                    url,
                    partial(_send, system, os.path.join(folder, name), f"{home}/{name}"),
                    OutputError,
                )
        except FileNotFoundError:
            raise OutputError(f"{url}: cannot write it: its bucket does not exist.") from None
    report.update(destination=url, files=[f"{base}/{name}" for name in sorted(new)])
    return report
