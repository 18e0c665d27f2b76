"""What a command found: the JSON object that `--json` prints, and its text."""

from __future__ import annotations

import json
import math
from typing import Any

from .names import printable
from .records import Json
from .stamps import Stamps


class Report(Json):
    """Its fields are keys and attributes. It is true unless a check ran and failed."""

    # Not in the JSON: the files that the work read and wrote, as they then were.
    reads: Stamps = {}
    writes: Stamps = {}

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __bool__(self) -> bool:
        return bool(self.get("ok", True))

    def lines(self) -> list[str]:
        """The text, before it is made safe for a terminal."""
        raise NotImplementedError

    def remarks(self) -> list[str]:
        """A line for each note."""
        return [f"Note: {note}" for note in self.get("notes", ())]

    def __str__(self) -> str:
        return printable("\n".join(self.lines()))

    def to_json(self) -> str:
        """What `--json` prints."""
        return json.dumps(_finite(self), indent=1)


class Relayed(Report):
    """A report that another process made."""

    def __init__(self, fields: Json, text: str) -> None:
        super().__init__(fields)
        self._text = text

    def lines(self) -> list[str]:
        return self._text.splitlines()


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become strings."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
