"""What a check reports about one tensor or layer, and the error of a check that cannot run."""

from typing import NamedTuple

from ..common.errors import NotInstalledError


class Finding(NamedTuple):
    """One thing that is wrong."""

    tensor: str
    problem: str
    cause: str = ""  # the likely one

    def __str__(self) -> str:
        cause = f" Likely cause: {self.cause}." if self.cause else ""
        return f"{self.tensor}: {self.problem}.{cause}"


class CannotRun(NotInstalledError):
    """A level lacks not a library, but a model, an input, or a file that is safe to load."""

    lacks_library = False


class NotEnoughMemory(NotInstalledError):
    """A check could have run, but not on that device or in that memory. It never passes."""

    lacks_library = False
