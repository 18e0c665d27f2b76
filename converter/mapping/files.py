"""Reads mapping files, keeping the line of every entry for error messages."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any

from ..core import text
from ..core.errors import MappingError, nearest
from .parsed import cached

FORMAT_VERSION = 1
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# Inside the package once installed; beside it in a checkout.
BUILT_IN = next(
    (path for path in [os.path.join(_PACKAGE, "mappings")] if os.path.isdir(path)),
    os.path.join(os.path.dirname(_PACKAGE), "mappings"),
)
_CODE_KEYS = ("model", "config_class", "setup", "arguments", "optional_arguments", "attributes")
_MAX_SIZE, _MAX_NODES, _MAX_DEPTH = 4 << 20, 500_000, 20


class Section(dict[Any, Any]):
    """A YAML mapping that knows where it and each of its keys were written."""

    def __init__(self, place: str = "") -> None:
        super().__init__()
        self.place = place
        self.places: dict[Any, str] = {}

    def where(self, key: Any) -> str:
        return self.places.get(key, self.place)

    def error(self, key: Any, problem: str, remedy: str = "") -> MappingError:
        return MappingError(f"{self.where(key)}: {problem}", remedy)

    def section(self, key: str) -> Section:
        found = self.get(key)
        return found if isinstance(found, Section) else Section(self.where(key))

    def merged(self, changes: Section) -> Section:
        """With `changes` laid over it, two levels deep. A null removes an entry."""
        result = self._overlaid(changes)
        for key, value in changes.items():
            if isinstance(value, Section) and isinstance(self.get(key), Section):
                result[key] = self[key]._overlaid(value)
        return result

    def _overlaid(self, changes: Section) -> Section:
        result = Section(changes.place or self.place)
        result.update((k, v) for k, v in {**self, **changes}.items() if v is not None)
        result.places = {**self.places, **changes.places}
        return result


def read_text(path: str) -> str:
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
    """The tests validate these, which spares every start a slow import."""

    def pack(node: Any) -> Any:
        if isinstance(node, Section):
            lines = [place.removeprefix(path) for place in (node.place, *map(node.where, node))]
            return {"lines": lines, "items": {key: pack(value) for key, value in node.items()}}
        return [pack(item) for item in node] if isinstance(node, list) else node

    def unpack(node: Any) -> Any:
        if not isinstance(node, dict):
            return [unpack(item) for item in node] if isinstance(node, list) else node
        own, *places = (path + line for line in node["lines"])
        section = Section(own)
        section.update({key: unpack(value) for key, value in node["items"].items()})
        section.places = dict(zip(section, places))
        return section

    document: Section = cached(read_text(path), lambda: parse(path), pack, unpack)
    return document


def parse(path: str) -> Section:
    document = parse_yaml(path, read_text(path))
    if not isinstance(document, Section):
        raise MappingError(f"{path}:1: it is not a mapping file.", "See docs/mappings.md.")
    return document


def parse_yaml(path: str, content: str) -> Any:
    import yaml

    # The C parser recurses without limit, so only our own files go through it.
    fast = getattr(yaml, "CSafeLoader", None) if path.startswith(BUILT_IN) else None
    try:
        loader = (fast or yaml.SafeLoader)(content)
        return _Builder(path, loader).build(loader.get_single_node(), 0)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise MappingError(
            f"{path}:{mark.line + 1 if mark else 1}: it is not valid YAML: {error.problem}.",
            "Indent with spaces, and quote a pattern that starts with * or { or stands in [] or "
            "{}.",
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise MappingError(f"{path}: it is not valid YAML: {error!s:.100}.") from None


class _Builder:
    def __init__(self, path: str, loader: Any) -> None:
        self._path, self._loader, self._count = path, loader, 0

    def build(self, node: Any, depth: int) -> Any:
        self._count += 1
        if self._count > _MAX_NODES or depth > _MAX_DEPTH:
            raise MappingError(f"{self._path}: it is too large or too deeply nested.")
        if node is None or node.id == "scalar":
            if node is None or node.tag.endswith(":str"):
                return node and node.value
            return self._loader.construct_object(node)
        if node.id == "sequence":
            return [self.build(item, depth + 1) for item in node.value]
        section = Section(f"{self._path}:{node.start_mark.line + 1}")
        for key_node, value in node.value:
            place = f"{self._path}:{key_node.start_mark.line + 1}"
            if key_node.id != "scalar":
                raise MappingError(
                    f"{place}: a key must be text.", "Quote a name that starts with {."
                )
            if (key := key_node.value) in section:
                raise MappingError(f"{place}: '{key}' stands here twice.", "Remove one.")
            section[key], section.places[key] = self.build(value, depth + 1), place
        return section


def type_of(document: Section) -> str:
    marks = {
        "rules": "rules",
        "pairs": "pairs",
        "kinds": "convention",
        "convention": "layout",
        "extends": "layout",
    }
    return next((kind for key, kind in marks.items() if key in document), "architecture")


@cache
def schema() -> dict[str, Any]:
    with open(os.path.join(BUILT_IN, "schema.json"), "rb") as file:
        return dict(json.load(file))


def validated(document: Section) -> Section:
    import jsonschema

    version = document.get("version")
    if version is None:
        raise document.error("version", "the version is missing.", "Add the line `version: 1`.")
    if version != FORMAT_VERSION:
        raise document.error(
            "version",
            f"version {version!r} is unknown.",
            "Write the number 1, or upgrade weightferry.",
        )
    own = {"$defs": schema()["$defs"], "$ref": f"#/$defs/{type_of(document)}"}
    error = jsonschema.exceptions.best_match(
        jsonschema.Draft202012Validator(own).iter_errors(document)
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
