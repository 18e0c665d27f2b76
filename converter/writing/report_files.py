"""Reports on disk. A report replaces an earlier one, but nothing else, and none that was edited."""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress

from ..common.errors import OutputError, UsageError, listed
from ..storage.locks import PARTIAL
from .ownership import Footprint, Rights, already_exists, clashes, refuse_sources

CSV_COLUMNS = [
    "status",
    "source",
    "destination",
    "reason",
    "warnings",
    "bytes",
    "seconds",
    "checksum",
]
# Each ends a report, and holds the checksum of all before it.
_COMMENT_SEAL, _CELL_SEAL = "<!-- weightferry report {:08x} -->\n", "weightferry report {:08x}\r\n"
_LARGEST = 256 << 20


def sealed(text: str) -> str:
    """Append a checksum comment to XML, HTML or Markdown, so that an edit shows."""
    return text + _COMMENT_SEAL.format(zlib.crc32(_encoded(text)))


def sealed_table(text: str) -> str:
    """Return CSV with its checksum in the last cell, which must be empty, so that an edit shows."""
    text = text.removesuffix("\r\n")
    return text + _CELL_SEAL.format(zlib.crc32(_encoded(text)))


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def is_report(path: str) -> bool:
    """Return whether a file is an unedited report, or is empty, as CI systems provide them."""
    if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST:
        return False
    with open(path, "rb") as file:
        data = file.read()
    for seal in (_COMMENT_SEAL, _CELL_SEAL):
        start = len(data) - len(seal.format(0))
        if start > 0 and data[start:] == seal.format(zlib.crc32(data[:start])).encode():
            return True
    return not data


def footprints(paths: Iterable[str]) -> list[Footprint]:
    """Return the footprints of report files. A device or a pipe has none."""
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
    """Write a report whole or not at all. Call `check_reports` first."""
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
