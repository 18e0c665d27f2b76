"""What a file may ask of us. Each limit lies far above real use; docs/formats.md lists them."""

import os
from typing import NamedTuple

from .errors import LimitError, UsageError
from .system import usable_cores


class Limit(NamedTuple):
    """A bound on something in a file, which an environment variable can raise."""

    what: str
    default: int
    variable: str

    @property
    def most(self) -> int:
        """The bound that now holds."""
        text = os.environ.get(self.variable)
        if text is None:
            return self.default
        if not text.isdecimal():
            raise UsageError(f"{self.variable} is '{text}'.", "Set it to a whole number.")
        return int(text)

    def check(self, label: str, found: int) -> None:
        """Raise if the file `label` has more than that."""
        if found > self.most:
            raise self.error(label)

    def error(self, label: str) -> LimitError:
        """The error for a file that is past it."""
        return LimitError(
            f"{label}: it is past the limit on {self.what} ({self.most:,}).",
            f"If you trust the file, raise the limit with {self.variable}.",
        )


NESTING = Limit("nesting depth", 100, "WEIGHTFERRY_MAX_NESTING")
ENTRIES = Limit("tensors or files", 500_000, "WEIGHTFERRY_MAX_ENTRIES")
VALUES = Limit("values in one tree", 2_000_000, "WEIGHTFERRY_MAX_VALUES")
HEADER = Limit("header size in bytes", 100_000_000, "WEIGHTFERRY_MAX_HEADER")
EXPANSION = Limit("expansion per stored byte", 200, "WEIGHTFERRY_MAX_EXPANSION")
STALL = Limit("seconds without an answer", 45, "WEIGHTFERRY_MAX_STALL")

FREE_EXPANSION = 256 << 20  # small files of zeros compress a thousandfold, and are ordinary
CORES = usable_cores()
THREADS = min(4, max(2, CORES))  # a disk is saturated by then
BLOCK_MEMORY = 64 << 20  # shared out among them
MAX_RANK = 32
MAX_CONTAINERS = 4  # archives inside archives


def check_expansion(label: str, stored: int, expanded: int) -> None:
    """Raise if so few stored bytes would become implausibly many."""
    if expanded > FREE_EXPANSION and expanded > FREE_EXPANSION + EXPANSION.most * stored:
        raise EXPANSION.error(label)
