"""Finds a folder's entries by how their names start.

A batch asks this of one folder for each of its items, so a long listing serves for a moment.
"""

import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from ..common.names import starting
from ..common.stamps import stamp_of

_LONG = 256  # entries; fewer are listed anew each time
_KEPT_FOR = 1.0  # seconds


class _Listing(NamedTuple):
    names: list[str]  # sorted
    changed: int  # the folder's time of change, by its own file system's clock
    expires: float

    def misses(self, folder: str, name: str) -> bool:
        """Whether a file has come or changed since."""
        stamp = stamp_of(os.path.join(folder, name))
        return bool(stamp and (stamp[2] >= self.changed or not starting(self.names, name)))


_recent: dict[str, _Listing] = {}


def names_in(folder: str, starts: Iterable[str], indexes: Iterable[str] = ()) -> list[str]:
    """Return the entries that have one of these starts. In a long listing, some may be gone.

    One that has only just come may be missing, unless one of `indexes` came with it.
    """
    listing, now = _recent.get(folder), time.monotonic()
    if not listing or listing.expires < now or any(listing.misses(folder, n) for n in indexes):
        changed = os.stat(folder).st_ctime_ns
        listing = _Listing(sorted(os.listdir(folder)), changed, now + _KEPT_FOR)
        for path, other in list(_recent.items()):
            if path == folder or other.expires < now:
                _recent.pop(path, None)
        if len(listing.names) > _LONG:
            _recent[folder] = listing
    return starting(listing.names, *starts)
