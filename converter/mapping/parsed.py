"""The built-in mapping files, kept parsed in the user's cache: PyYAML takes a third of a start."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def cached(
    content: str, parse: Callable[[], T], pack: Callable[[T], Any], unpack: Callable[[Any], T]
) -> T:
    """An entry holds the text that it was made from, so a stale or damaged one is never used."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = os.path.join(home, "weightferry", "parsed-1", f"{zlib.crc32(content.encode()):08x}.json")
    with suppress(OSError, ValueError, TypeError, LookupError), open(path, "rb") as file:
        source, packed = json.loads(file.read())
        if source == content:
            return unpack(packed)
    document = parse()
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as written:  # one that is cut short is no JSON
            written.write(json.dumps([content, pack(document)]))
    return document
