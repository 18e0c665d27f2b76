"""Ends the wait for a store that has stopped answering. Not every client has a timeout for that."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

from ..common import limits
from ..common.parallel import in_background

T = TypeVar("T")
_SLOWEST = 1 << 18  # bytes a second


class Stalled(Exception):
    """Nothing was heard for too long."""


class Watch:
    """Allows the limit's seconds between signs of life, and more for bytes that are on the way."""

    def __init__(self, in_flight: int = 0) -> None:
        self._seconds = limits.STALL.most + in_flight / _SLOWEST
        self._last = time.monotonic()

    def note_progress(self, *details: object, **more: object) -> None:
        """Start the wait anew. It can serve as any client's callback."""
        self._last = time.monotonic()

    def run(self, action: Callable[[], T]) -> T:
        """Return the action's result. One that stalls is left behind, in a thread of its own."""
        self.note_progress()
        future = in_background(action)
        while not wait([future], self._last + self._seconds - time.monotonic()).done:
            if time.monotonic() >= self._last + self._seconds:
                raise Stalled(
                    f"nothing came for {self._seconds:.0f} seconds, which "
                    f"{limits.STALL.variable} can lengthen"
                )
        return future.result()
