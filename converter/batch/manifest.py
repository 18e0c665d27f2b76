"""Reads a manifest in YAML, JSON or CSV into entries, each with the place that it was written."""

from __future__ import annotations

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from ..core import text
from ..core.errors import ConverterError, UsageError, nearest
from ..core.options import Options

VERSION = 1
SUFFIXES = (".yaml", ".yml", ".json", ".csv", ".tsv")
_OPTIONS = [option.name for option in fields(Options) if option.name != "dry_run"]
_REPEATABLE = {option.name for option in fields(Options) if isinstance(option.default, tuple)}
_SPELLINGS = {
    "src": "source",
    "input": "source",
    "dst": "destination",
    "dest": "destination",
    "output": "destination",
    "format": "to",
}
_MOST_BYTES = 64 << 20


class Entry(NamedTuple):
    place: str
    values: dict[str, Any]  # `source`, perhaps `destination`, and options


class Manifest(NamedTuple):
    out: str | None
    defaults: dict[str, Any]
    entries: list[Entry]


def is_manifest(path: str) -> bool:
    return (
        path.lower().endswith(SUFFIXES) and ".index." not in path and not re.search(r"[*?]", path)
    )


def read(path: str) -> Manifest:
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot read it: {getattr(error, 'strerror', error)}.") from None
    if len(data) > _MOST_BYTES:
        raise UsageError(f"{path}: it is too large to be a manifest.")
    try:
        content = text.decode(data)
    except UnicodeError:
        content = data.decode("cp1252", "replace")  # what Excel's plain CSV is in the West
    manifest = _table(path, content) if path.lower().endswith("sv") else _document(path, content)
    if not manifest.entries:
        raise UsageError(f"{path}: it lists no items.", "See docs/batch.md.")
    return manifest


def _field(name: object) -> str:
    word = re.sub(r"[\s_-]+", "_", str(name).strip().lower()).strip("_")
    return _SPELLINGS.get(word, word)


def _check_field(name: object, known: list[str], place: str) -> str:
    if (word := _field(name)) not in known:
        raise UsageError(
            f"{place}: the field '{name}' is unknown.",
            f"{nearest(word, known)}The fields are {', '.join(known)}.",
        )
    return word


def _check_version(version: object, place: str) -> None:
    if str(version).strip() not in (str(VERSION), f"{VERSION}.0"):
        raise UsageError(
            f"{place}: version {version} is unknown.", "Write 1, or upgrade weightferry."
        )


def _values(node: Any, more: list[str], place: str) -> dict[str, Any]:
    if not isinstance(node, Mapping):
        raise UsageError(f"{place}: fields with their values belong here.", "See docs/batch.md.")
    values = {}
    for name, value in node.items():
        where = getattr(node, "places", {}).get(name, place)
        if (word := _check_field(name, [*more, *_OPTIONS], where)) in values:
            raise UsageError(f"{where}: '{word}' stands here twice.", "Remove one.")
        is_many = word in (*_REPEATABLE, "to", "items", "targets", "defaults")
        if isinstance(value, (list, Mapping)) and not is_many:
            raise UsageError(f"{where}: '{word}' takes one value.")
        values[word] = value
    return {word: value for word, value in values.items() if value is not None}


def _document(path: str, content: str) -> Manifest:
    if path.lower().endswith(".json"):
        try:
            document = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}: it is not valid JSON: {error}.") from None
    else:
        from ..mapping.files import parse_yaml

        try:
            document = parse_yaml(path, content)
        except ConverterError as error:
            raise UsageError(error.problem, error.remedy) from None
    document = {"items": document} if isinstance(document, list) or document is None else document
    top = _values(document, ["version", "out", "defaults", "items"], path)
    _check_version(top.pop("version", VERSION), path)
    items, out = top.pop("items", []), top.pop("out", None)
    defaults = _values(top.pop("defaults", {}), [], f"{path}: defaults")
    if not isinstance(items, list):
        raise UsageError(f"{path}: 'items' must be a list.")
    entries = []
    for number, item in enumerate(items, 1):
        place = getattr(item, "place", f"{path}: item {number}")
        values = _values(
            {"source": item} if isinstance(item, str) else item,
            ["source", "destination", "targets"],
            place,
        )
        targets = values.pop("targets", [{}])
        for target in targets if isinstance(targets, list) else [targets]:
            own = _values(
                {"to": target} if isinstance(target, str) else target, ["destination"], place
            )
            entries.append(Entry(place, {**values, **own}))
    return Manifest(None if out is None else str(out), {**top, **defaults}, entries)


def _rows(content: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True
    )
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not next(filter(None, cells)).startswith("#"):
            yield reader.line_num, cells


def _table(path: str, content: str) -> Manifest:
    """The header is the first row with a `source` cell, under whichever delimiter gives one."""
    try:
        tables = [list(_rows(content, delimiter)) for delimiter in ",;\t|"]
    except csv.Error as error:
        raise UsageError(f"{path}: it is not valid CSV: {error}.") from None
    headed = [
        rows[at:]
        for rows in tables
        for at in [
            next((n for n, (_, cells) in enumerate(rows) if "source" in map(_field, cells)), None)
        ]
        if at is not None
    ]
    if not headed:
        cells = [cell for rows in tables for _, row in rows[:5] for cell in row]
        near = next(
            (f" '{cell}' is unknown." for cell in cells if nearest(_field(cell), ["source"])), ""
        )
        raise UsageError(
            f"{path}: no header names the column 'source'.{near}",
            "Name the columns as in: source,to",
        )
    (line, header), *rows = max(headed, key=lambda rows: len(rows[0][1]))
    known = ["source", "destination", "version", *_OPTIONS]
    columns = [cell and _check_field(cell, known, f"{path}:{line}") for cell in header]
    defaults: dict[str, Any] = {}
    entries = []
    for line, cells in rows:
        place = f"{path}:{line}"
        if list(map(_field, cells)) == columns:
            continue  # the header again, as where two tables were joined
        values: dict[str, Any] = {}
        for column, cell in zip([*columns, *[""] * len(cells)], cells):
            if cell and not column:
                raise UsageError(
                    f"{place}: '{cell}' stands in a column that has no name.",
                    "Quote a cell that holds the delimiter.",
                )
            if cell and column in (*_REPEATABLE, "to"):
                values.setdefault(column, []).extend(filter(None, re.split(r"\s*[|\r\n]\s*", cell)))
            elif cell and values.setdefault(column, cell) != cell:
                raise UsageError(f"{place}: '{column}' has two values.", "Remove one.")
        _check_version(values.pop("version", VERSION), place)
        if values.get("source", "").lower() == "defaults" and not os.path.exists(values["source"]):
            defaults.update({key: value for key, value in values.items() if key != "source"})
        else:
            entries.append(Entry(place, values))
    return Manifest(None, defaults, entries)
