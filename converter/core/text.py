"""Text as people save and read it."""

from __future__ import annotations

import json
import re


def decode(data: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data))


def byte_size(count: float) -> str:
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
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def table(rows: list[list[str]], indent: str = "  ") -> list[str]:
    widths = [min(max(map(len, column)), 72) for column in zip(*rows)]
    return [indent + "  ".join(c.ljust(w) for c, w in zip(row, widths)).rstrip() for row in rows]
