"""What a command found: the JSON object that `--json` prints, and its text."""

import json
import math
import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from .names import printable
from .records import Json
from .remarks import ConversionWarning, Remark, report_fields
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

    def note_lines(self) -> list[str]:
        """A line for each note."""
        return [f"Note: {note}" for note in self.get("notes", ())]

    def add_remarks(self, remarks: Iterable[Remark]) -> None:
        """Add those that it lacks to the fields `notes`, `warnings` and `remarks`."""
        known = {remark["text"] for remark in self.get("remarks", ())}
        fields = report_fields(remark for remark in remarks if remark.text not in known)
        for name, entries in fields.items():
            self.setdefault(name, []).extend(entries)

    def open_warnings(self) -> list[str]:
        """Return the warnings that were not accepted by name, those of a batch's items too."""
        found = open_warnings(self.get("remarks", ()))
        for item in self.get("items", ()):
            if item["warnings"]:  # a stopped item has its remarks as its reason
                found += [f"{item['source']}: {text}" for text in open_warnings(item["remarks"])]
        return found

    def __str__(self) -> str:
        return printable("\n".join(self.lines()))

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from html import escape

        return f'<pre style="white-space: pre-wrap">{escape(str(self))}</pre>'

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


def open_warnings(remarks: Iterable[Json]) -> list[str]:
    """Return the texts of a report's remarks that are neither notes nor accepted."""
    return [
        remark["text"]
        for remark in remarks
        if remark["severity"] != "note" and not remark["accepted"]
    ]


def issue_warnings(texts: Iterable[str]) -> None:
    """Pass warnings to `warnings.warn`, as coming from the first caller outside this package."""
    home, frame, level = os.path.dirname(os.path.dirname(__file__)) + os.sep, sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(home):
        frame, level = frame.f_back, level + 1
    for text in texts:
        warnings.warn(printable(text), ConversionWarning, stacklevel=level)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become strings."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
