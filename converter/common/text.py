"""Text as people save and read it."""

import re
import shlex
from typing import NamedTuple

from .lazy import chardet

# A few lines cannot tell one legacy code page from another, so only Excel's Western one is tried.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
              "utf-32-le", "utf-32-be", "cp1252")  # fmt: skip


class Decoded(NamedTuple):
    """A file's text, and the encoding that it was read in."""

    text: str
    encoding: str

    @property
    def is_unicode(self) -> bool:
        """Whether the encoding is certain, and no character was lost."""
        return self.encoding.lower().startswith(("utf", "ascii")) and "\ufffd" not in self.text


def decode(data: bytes) -> Decoded:
    """The text of a file that a person saved."""

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "utf-8"
    return Decoded(data.decode(encoding, "replace"), encoding)


def first_few(names: list[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + more


def byte_size(count: float) -> str:
    """As in "43.0 kB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def parse_size(text: str) -> int | None:
    """Bytes, from such as 500MB, 2GiB or 1000000. None if it is no size."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt]?)(i?)b?", text.strip().lower())
    if match is None:
        return None
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def plural(count: int, noun: str) -> str:
    """As in "1 tensor" and "2 tensors"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def table(rows: list[list[str]], indent: str = "  ") -> list[str]:
    """Lines with the columns aligned."""
    widths = [min(max(map(len, column)), 72) for column in zip(*rows)]
    return [indent + "  ".join(c.ljust(w) for c, w in zip(row, widths)).rstrip() for row in rows]


def flag(name: str, value: object) -> str:
    """A flag with its value, as it would be typed."""
    return f"--{name} {shlex.quote(str(value))}"
