"""Reads a manifest in YAML, JSON or CSV into entries, each with the place that it was written."""

import csv
import glob
import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from difflib import get_close_matches
from typing import Any, NamedTuple

from ..common import text
from ..common.errors import ConverterError, UsageError, nearest
from ..common.names import is_url
from ..common.records import Json
from ..common.remarks import Code, Remark
from ..options import Options
from ..registry.sections import parse_yaml
from ..storage import locations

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
_STRUCTURE = ("source", "destination", "targets", "items", "defaults", "out")
_MOST_BYTES = 64 << 20


class ManifestEntry(NamedTuple):
    """One source and one target, with the line that asks for them."""

    place: str
    values: Json  # `source`, perhaps `destination`, and options


class Manifest(NamedTuple):
    """What a manifest says, whichever syntax it has."""

    out: str | None
    defaults: Json
    entries: list[ManifestEntry]
    remarks: list[Remark]


def is_manifest(path: str) -> bool:
    """By its name alone. An index of shards is JSON too, but is a checkpoint."""
    is_index = ".index." in path or path.endswith(".weights.json")
    return path.lower().endswith(SUFFIXES) and not is_index and not re.search(r"[*?]", path)


def read(path: str) -> Manifest:
    """The manifest at `path`. Its suffix tells its syntax."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot read it: {getattr(error, 'strerror', error)}.") from None
    if len(data) > _MOST_BYTES:
        raise UsageError(f"{path}: it is too large to be a manifest.")
    decoded, remarks = text.decode(data), []
    if not decoded.is_unicode:
        problem = (
            f"{path} is not valid Unicode, and was read in the encoding {decoded.encoding}. If "
            "names look wrong, save it as UTF-8."
        )
        remarks.append(Remark(Code.MANIFEST, problem, [path]))
    try:
        parse = _table if path.lower().endswith((".csv", ".tsv")) else _document
        manifest = parse(path, decoded.text, remarks)
        if not manifest.entries:
            raise UsageError(f"{path}: it lists no items.", "See docs/batch.md.")
    except UsageError as error:
        raise UsageError(error.problem, " ".join([*map(str, remarks), error.remedy])) from None
    return manifest


def _field(name: object) -> str:
    word = re.sub(r"[\s_-]+", "_", str(name).strip().lower()).strip("_")
    return _SPELLINGS.get(word, word)


def _known_field(name: object, known: list[str], place: str, remarks: list[Remark]) -> str | None:
    """None for a field of the user's own, such as `owner`. A misspelt option is refused."""
    if (word := _field(name)) in known:
        return word
    is_misspelt = get_close_matches(word, known, cutoff=0.9) or sorted(word) in map(sorted, known)
    if is_misspelt or word in (*_STRUCTURE, "dry_run"):
        raise UsageError(
            f"{place}: the field '{name}' is unknown.",
            f"{nearest(word, known)}The fields are {', '.join(known)}.",
        )
    problem = f"the field '{name}' is unknown, and is ignored. {nearest(word, known)}".strip()
    if not any(str(name) in remark.subjects for remark in remarks):
        remarks.append(Remark(Code.MANIFEST, f"{place}: {problem}", [str(name)]))
    return None


def _check_version(version: object, place: str) -> None:
    if str(version).strip() not in (str(VERSION), f"{VERSION}.0"):
        raise UsageError(
            f"{place}: version {version} is unknown.", "Write 1, or upgrade weightferry."
        )


def _values(node: Any, more: list[str], place: str, remarks: list[Remark]) -> Json:
    if not isinstance(node, Mapping):
        raise UsageError(f"{place}: fields with their values belong here.", "See docs/batch.md.")
    values = {}
    for name, value in node.items():
        where = getattr(node, "places", {}).get(name, place)
        if (word := _known_field(name, [*more, *_OPTIONS], where, remarks)) is None:
            continue
        if word in values:
            raise UsageError(f"{where}: '{word}' stands here twice.", "Remove one.")
        is_many = word in (*_REPEATABLE, "to", "items", "targets", "defaults")
        if isinstance(value, (list, Mapping)) and not is_many:
            raise UsageError(f"{where}: '{word}' takes one value.")
        values[word] = value
    return {word: value for word, value in values.items() if value is not None}


def _document(path: str, content: str, remarks: list[Remark]) -> Manifest:
    """A manifest in YAML or JSON."""
    if path.lower().endswith(".json"):
        try:
            document = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}: it is not valid JSON: {error}.") from None
    else:
        try:
            document = parse_yaml(path, content)
        except ConverterError as error:
            raise UsageError(error.problem, error.remedy) from None
    document = {"items": document} if isinstance(document, list) or document is None else document
    top = _values(document, ["version", "out", "defaults", "items"], path, remarks)
    _check_version(top.pop("version", VERSION), path)
    items, out = top.pop("items", []), top.pop("out", None)
    defaults = _values(top.pop("defaults", {}), [], f"{path}: defaults", remarks)
    if not isinstance(items, list):
        raise UsageError(f"{path}: 'items' must be a list.")
    entries = []
    for number, item in enumerate(items, 1):
        place = getattr(item, "place", f"{path}: item {number}")
        values = _values(
            {"source": item} if isinstance(item, str) else item,
            ["source", "destination", "targets"],
            place,
            remarks,
        )
        targets = values.pop("targets", [{}])
        for target in targets if isinstance(targets, list) else [targets]:
            target_values = _values(
                {"to": target} if isinstance(target, str) else target,
                ["destination"],
                place,
                remarks,
            )
            entries.append(ManifestEntry(place, {**values, **target_values}))
    return Manifest(None if out is None else str(out), {**top, **defaults}, entries, remarks)


def _rows(content: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True
    )
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _starts_with_hash(cells: list[str]) -> bool:
    return next(filter(None, cells)).startswith("#")


def _from_header(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """From the first row with a `source` cell. `#` may head a column, but more likely a comment."""
    headers = [at for at, (_, cells) in enumerate(rows) if "source" in map(_field, cells)]
    headers.sort(key=lambda at: _starts_with_hash(rows[at][1]))
    return rows[headers[0] :] if headers else []


def _is_comment(cells: list[str], columns: list[str | None], home: str) -> bool:
    """A row that starts with `#` is an item if that is part of its source's name, or of a label."""
    if not _starts_with_hash(cells):
        return False
    first = next(column for column, cell in zip([*columns, *[""] * len(cells)], cells) if cell)
    source = dict(zip(columns, cells)).get("source")
    if not source or first not in ("source", None):
        return True
    path = locations.located(home, source)
    return not (is_url(path) or os.path.lexists(path) or glob.glob(path, recursive=True))


def _table(path: str, content: str, remarks: list[Remark]) -> Manifest:
    """The delimiter is whichever gives the widest header."""
    try:
        tables = [list(_rows(content, delimiter)) for delimiter in ",;\t|"]
    except csv.Error as error:
        raise UsageError(f"{path}: it is not valid CSV: {error}.") from None
    headed = [rows for rows in map(_from_header, tables) if rows]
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
    columns = [cell and _known_field(cell, known, f"{path}:{line}", remarks) for cell in header]
    defaults: Json = {}
    entries = []
    for line, cells in rows:
        place = f"{path}:{line}"
        if list(map(_field, cells)) == list(map(_field, header)):
            continue  # the header again, as where two tables were joined
        if _is_comment(cells, columns, os.path.dirname(path)):
            row = ", ".join(filter(None, cells))
            problem = f"{place}: '{row:.60}' names no file, and is taken for a comment."
            remarks.append(Remark(Code.MANIFEST, problem, [place]))
            continue
        values: Json = {}
        for column, cell in zip([*columns, *[""] * len(cells)], cells):
            if column is None:
                continue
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
        elif values:
            entries.append(ManifestEntry(place, values))
    return Manifest(None, defaults, entries, remarks)
