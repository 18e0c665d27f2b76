"""Reports on disk. A report replaces an earlier one, but nothing else, and none that was edited."""

from __future__ import annotations

import csv
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress

from ..common.errors import OutputError, UsageError, listed
from ..storage.locks import PARTIAL
from .ownership import Footprint, Rights, already_exists, clashes, refuse_sources

CSV_COLUMNS = ["status", "source", "destination", "reason", "warnings", "bytes", "seconds"]
_SEAL = re.compile(rb"<!-- weightferry report ([0-9a-f]{8}) -->\n")
_OPENINGS = re.compile(
    rb'<testsuite name="weightferry |<title>weightferry verify<|\A### (Passed|FAILED at the level)'
)
_LARGEST = 256 << 20


def sealed(text: str) -> str:
    """XML, HTML or Markdown with its checksum in a comment, so that an edit shows."""
    return f"{text}<!-- weightferry report {zlib.crc32(_encoded(text)):08x} -->\n"


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def is_report(path: str) -> bool:
    """Whether a file is a report as we wrote it, or is empty, as CI systems hand them out."""
    if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST:
        return False
    with open(path, "rb") as file:
        data = file.read(512)
        is_table = data.startswith(_encoded("\ufeff" + ",".join(CSV_COLUMNS) + "\r\n"))
        if not is_table and not _OPENINGS.search(data):
            return not data
        data += file.read()
    if is_table:
        return _is_plain_table(data)
    seal = _SEAL.search(data)  # the first release wrote none
    return seal is None or (
        seal.end() == len(data) and int(seal[1], 16) == zlib.crc32(data[: seal.start()])
    )


def _is_plain_table(data: bytes) -> bool:
    """CSV has no place for a seal, but a spreadsheet or an added note changes the rows' form."""
    try:
        rows = list(csv.reader(data.decode("utf-8", "replace").splitlines(keepends=True)))[1:]
    except csv.Error:
        return False
    return all(
        len(row) == len(CSV_COLUMNS) and re.fullmatch(r"\d+\.\d{3}", row[-1]) for row in rows
    )


def footprints(paths: Iterable[str]) -> list[Footprint]:
    """A device or a pipe, such as /dev/stdout, has none."""
    files = (path for path in paths if os.path.isfile(path) or not os.path.exists(path))
    return [Footprint.of_file(path, f"the report {path}") for path in files]


def check_reports(
    paths: Iterable[str], inputs: Iterable[str], force: bool, what: str = "A report"
) -> None:
    """Raise unless each report may be written at its path."""
    paths, inputs = list(paths), list(inputs)
    if found := clashes(footprints(paths), inputs):
        raise UsageError(
            f"{what} cannot be written there:\n{listed(found)}", "Pick another name for it."
        )
    for path in paths:
        if os.path.isdir(path):
            raise OutputError(f"{path}: it exists, and is a folder.", "Name a file to write.")
        refuse_sources(path, [path], inputs)
        if os.path.isfile(path) and not is_report(path) and not Rights(force).allow(path):
            raise already_exists(path)


def write_report(path: str, content: str | bytes) -> None:
    """Whole or not at all. `check_reports` comes first."""
    is_stream = os.path.exists(path) and not os.path.isfile(path)
    target = os.path.realpath(path)
    partial = os.path.join(os.path.dirname(target), PARTIAL + os.urandom(6).hex())
    try:
        if not is_stream:
            os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(path if is_stream else partial, "wb") as file:
            file.write(_encoded(content) if isinstance(content, str) else content)
        if not is_stream:
            os.replace(partial, target)
    except OSError as error:
        raise OutputError(f"{path}: cannot write it: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            os.unlink(partial)
