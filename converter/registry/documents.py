"""Reads mapping files, keeping the line of every entry for error messages."""

import json
import os
from functools import cache
from typing import Any

from ..common import text
from ..common.errors import MappingError, nearest
from ..common.lazy import jsonschema
from ..common.records import Json
from . import compiled
from .sections import Section, parse_yaml

FORMAT_VERSION = 1
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# Inside the package once installed; beside it in a checkout.
BUILT_IN = next(
    (path for path in [os.path.join(_PACKAGE, "mappings")] if os.path.isdir(path)),
    os.path.join(os.path.dirname(_PACKAGE), "mappings"),
)
_CODE_KEYS = (
    "model", "config_class", "setup", "arguments", "optional_arguments", "attributes",
    "backbone", "auto_class", "loader_arguments",
)  # fmt: skip
_MAX_SIZE = 4 << 20


def read_text(path: str) -> str:
    """A mapping file's text. A user's may be in any Unicode encoding."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_SIZE + 1)
    except OSError as error:
        raise MappingError(f"{path}: cannot read it: {error.strerror}.") from None
    if len(data) > _MAX_SIZE:
        raise MappingError(f"{path}: it is too large to be a mapping file.")
    if path.startswith(BUILT_IN):
        return data.decode()
    if not (decoded := text.decode(data)).is_unicode:
        raise MappingError(f"{path}: it is not UTF-8 or UTF-16 text.", "Save it as UTF-8.")
    return decoded.text


def load(path: str) -> Section:
    """A mapping file, parsed and known to be valid."""
    if path.startswith(BUILT_IN):
        return _load_built_in(path)
    document = parse(path)
    if is_untrusted(path):
        _refuse_code(document)
    return validated(document)


def is_untrusted(path: str) -> bool:
    """Whether a file lies in WEIGHTFERRY_UNTRUSTED, as the service's uploads do."""
    folder = os.environ.get("WEIGHTFERRY_UNTRUSTED")
    return bool(folder) and os.path.abspath(path).startswith(os.path.join(folder or "", ""))


def _refuse_code(section: Section) -> None:
    for key, value in section.items():
        if key in _CODE_KEYS:
            raise section.error(
                key, f"'{key}' names code, which an uploaded mapping may not.", "Remove it."
            )
        if key in ("heads", "variants") and isinstance(value, Section):
            for overlay in value.values():
                _refuse_code(overlay if isinstance(overlay, Section) else Section())


@cache
def _load_built_in(path: str) -> Section:
    """The tests validate these, which spares every start the slow import of the validator."""
    ready = compiled.read(_compiled_path(BUILT_IN, path), read_text(path), path)
    return parse(path) if ready is None else ready


def _compiled_path(folder: str, path: str) -> str:
    name = os.path.relpath(path, BUILT_IN).replace(os.sep, ".")
    return os.path.join(folder, "_compiled", f"{name}.json")


def compile_built_in(folder: str) -> None:
    """Write the parsed form of each built-in file below `folder`. The package's build calls it."""
    for parent, _, names in os.walk(BUILT_IN):
        for name in names:
            if name.endswith(".yaml"):
                path = os.path.join(parent, name)
                compiled.write(_compiled_path(folder, path), read_text(path), parse(path), path)


def parse(path: str) -> Section:
    """A mapping file, parsed but not validated."""
    document = parse_yaml(path, read_text(path), path.startswith(BUILT_IN))
    if not isinstance(document, Section):
        raise MappingError(f"{path}:1: it is not a mapping file.", "See docs/mappings.md.")
    return document


def type_of(document: Section) -> str:
    """Which of the six kinds of mapping file it is, by its keys."""
    file = os.path.basename(document.place.rpartition(":")[0])
    if "extends" in document and os.path.splitext(file)[0] == "architecture":
        return "architecture"
    marks = {
        "rules": "rules",
        "pairs": "pairs",
        "links": "links",
        "kinds": "convention",
        "convention": "layout",
        "extends": "layout",
    }
    return next((kind for key, kind in marks.items() if key in document), "architecture")


@cache
def schema() -> Json:
    """The JSON Schema of mapping files."""
    with open(os.path.join(BUILT_IN, "schema.json"), "rb") as file:
        return dict(json.load(file))


def validated(document: Section) -> Section:
    """The document itself, or an error that gives the line."""

    version = document.get("version")
    if version is None:
        raise document.error("version", "the version is missing.", "Add the line `version: 1`.")
    if version != FORMAT_VERSION:
        raise document.error(
            "version",
            f"version {version!r} is unknown.",
            "Write the number 1, or upgrade weightferry.",
        )
    file_schema = {"$defs": schema()["$defs"], "$ref": f"#/$defs/{type_of(document)}"}
    error = jsonschema.exceptions.best_match(
        jsonschema.Draft202012Validator(file_schema).iter_errors(document)
    )
    if error is None:
        return document
    node: Any = document
    place = document.place
    for key in error.absolute_path:
        place = node.where(key) if isinstance(node, Section) else getattr(node[key], "place", place)
        node = node[key]
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        known = error.schema["properties"]
        key = next(key for key in node if key not in known)
        raise node.error(
            key, f"'{key}' is unknown.", f"{nearest(key, known)}Use {', '.join(known)}."
        )
    raise MappingError(f"{place}: {error.message:.300}.", "See docs/mappings.md.")
