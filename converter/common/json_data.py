"""JSON from a model's files: held to the limits, and parsed into typed records."""

import json
from typing import Any, TypeVar

from . import limits
from .errors import SourceError
from .lazy import msgspec

Typed = TypeVar("Typed")


def most_values(text: bytes) -> int:
    """Return a bound on the number of values in some JSON, without parsing it."""
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def json_value(data: bytes | str, label: str) -> Any:
    """Parse the JSON of the file `label`. Its values are counted before any is made."""
    text = data.encode(errors="replace") if isinstance(data, str) else data
    limits.VALUES.check(label, most_values(text))
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise SourceError(
            f"{label}: it is invalid JSON ({error}).",
            "Get a whole copy of that file, or correct it.",
        ) from None


def typed(record: type[Typed], value: Any, label: str) -> Typed:
    """Return parsed JSON as a dataclass, or as any other annotated type.

    A whole number may be written as 32.0 or "32". Keys that the record lacks are passed over.
    """
    try:
        return msgspec.convert(value, record, strict=False)
    except msgspec.ValidationError as error:
        raise SourceError(
            f"{label}: an entry is missing or of the wrong type: {error!s:.200}.",
            "Correct that entry, or get the file again as its library saved it.",
        ) from None


def json_record(record: type[Typed], data: bytes | str, label: str) -> Typed:
    """Parse the JSON of the file `label` into a typed record."""
    return typed(record, json_value(data, label), label)
