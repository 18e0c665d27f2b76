"""Block templates: lists of modules that many architectures and layouts have in common.

`block.{i}: {use: gated_mlp}` stands for each module of the template, below `block.{i}`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..common.errors import nearest
from . import documents
from .sections import Section

_SHARED = os.path.join(documents.BUILT_IN, "conventions", "_blocks.yaml")
_DEEPEST = 8


def expanded(document: Section) -> Section:
    """The document, with the modules that each of its templates stands for."""
    return _expanded(document, document.section("blocks"))


def _expanded(document: Section, own: Section) -> Section:
    result = document.merged(Section())
    result.pop("blocks", None)
    for key, value in document.items():
        if value is None:  # it removes what the file inherits
            result[key] = None
        elif key in ("modules", "head_modules") and any(map(_is_use, value.values())):
            result[key] = modules = Section(value.place)
            for name, entry, place in _modules(value, own, 0):
                modules[name], modules.places[name] = entry, place
        elif key in ("heads", "variants"):
            result[key] = _overlays(value, own, levels=1 + (key == "variants"))
    return result


def _overlays(section: Any, own: Section, levels: int) -> Any:
    if not isinstance(section, Section):
        return section
    if not levels:
        return _expanded(section, own)
    result = section.merged(Section())
    result.update({key: _overlays(inner, own, levels - 1) for key, inner in section.items()})
    return result


def _is_use(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "use" in entry


def _modules(section: Section, own: Section, depth: int) -> Iterator[tuple[str, Any, str]]:
    """Each module's name, entry and place."""
    for key, entry in section.items():
        if not _is_use(entry):
            yield key, entry, section.where(key)
            continue
        templates = documents.load(_SHARED).section("blocks").merged(Section())
        templates.update(own)
        for name in [entry["use"]] if isinstance(entry["use"], str) else entry["use"]:
            if name not in templates or depth > _DEEPEST:
                problem = "uses itself" if name in templates else "is unknown"
                remedy = f"{nearest(name, templates)}The templates are {', '.join(templates)}."
                raise section.error(key, f"the template '{name}' {problem}.", remedy)
            for below, inner, _ in _modules(templates[name], own, depth + 1):
                yield _joined(key, below) or ".", _placed(inner, key, entry), section.where(key)


def _joined(outer: str, inner: str) -> str:
    """A key that is only dots stands for no level at all."""
    return ".".join(part for part in (outer, inner) if part.strip("."))


def _placed(entry: Any, key: str, use: Mapping[str, Any]) -> Any:
    """A template's entry, with the library's names below `at` and the sizes renamed."""
    at, sizes = use.get("at"), use.get("sizes", {})
    if not isinstance(entry, Mapping):
        entry = {"name" if at is not None else "kind": entry}
    placed = {
        k: v if k in ("name", "join", "kind") else _resized(v, sizes) for k, v in entry.items()
    }
    if "name" in entry:
        placed["name"] = (at or "") + entry["name"]
    if "join" in entry:
        placed["join"] = [_joined(key, part) for part in entry["join"]]
    if entry.get("kind") == "linear" and "bias" in use:
        placed["bias"] = use["bias"]
    if "optional" in use:
        placed["optional"] = use["optional"]
    return placed


def _resized(value: Any, sizes: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [_resized(item, sizes) for item in value]
    if isinstance(value, Mapping):
        return {key: _resized(item, sizes) for key, item in value.items()}
    if isinstance(value, str):
        return re.sub(r"[a-z_]\w*", lambda word: sizes.get(word[0], word[0]), value)
    return value
