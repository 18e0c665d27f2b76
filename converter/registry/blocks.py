"""Block templates: lists of modules that many architectures and layouts have in common.

`block.{i}: {use: gated_mlp}` stands for each module of the template, below `block.{i}`.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ..common.errors import nearest
from . import documents
from .sections import Section

_SHARED = os.path.join(documents.BUILT_IN, "conventions", "_blocks.yaml")
_DEEPEST, _MOST_USES = 8, 10_000


def expanded(document: Section, says: Literal["kind", "name"]) -> Section:
    """The document without its templates. `says` is what its plain entries give of a module."""
    return _Expander(document.section("blocks"), says).document(document)


class _Expander:
    """For one file, which has the templates `own`."""

    def __init__(self, templates: Section, says: str) -> None:
        self._own, self._says, self._uses = templates, says, 0

    def document(self, document: Section) -> Section:
        """A whole file, or the changes for one head or variant."""
        result = document.merged(Section())
        result.pop("blocks", None)
        for key, value in document.items():
            if value is None:  # it removes what the file inherits
                result[key] = None
            elif key in ("modules", "head_modules") and any(map(_is_use, value.values())):
                result[key] = modules = Section(value.place)
                for name, entry, place in self._modules(value, 0):
                    modules[name], modules.places[name] = entry, place
            elif key in ("heads", "variants"):
                result[key] = self._overlays(value, levels=1 + (key == "variants"))
        return result

    def _overlays(self, section: Any, levels: int) -> Any:
        if not isinstance(section, Section):
            return section
        if not levels:
            return self.document(section)
        result = section.merged(Section())
        result.update({key: self._overlays(inner, levels - 1) for key, inner in section.items()})
        return result

    def _modules(self, section: Section, depth: int) -> Iterator[tuple[str, Any, str]]:
        """Each module's name, entry and place."""
        for key, entry in section.items():
            if not _is_use(entry):
                yield key, entry, section.where(key)
                continue
            for name in [entry["use"]] if isinstance(entry["use"], str) else entry["use"]:
                template = self._template(name, section, key, depth)
                for below, inner, _ in self._modules(template, depth + 1):
                    inner = inner if isinstance(inner, Mapping) else {self._says: inner}
                    if not isinstance(inner.get(self._says), str):
                        problem = f"the template '{name}' gives '{below}' no {self._says}."
                        raise section.error(key, problem)
                    yield _joined(key, below), _placed(inner, key, entry), section.where(key)

    def _template(self, name: str, section: Section, key: str, depth: int) -> Section:
        """The error points to `key` of `section`."""
        templates: dict[str, Section] = {**documents.load(_SHARED)["blocks"], **self._own}
        if name not in templates:
            remedy = f"{nearest(name, templates)}The templates are {', '.join(templates)}."
            raise section.error(key, f"the template '{name}' is unknown.", remedy)
        self._uses += len(templates[name])
        if depth > _DEEPEST or self._uses > _MOST_USES:
            raise section.error(key, f"the template '{name}' uses itself, or too many others.")
        return templates[name]


def _is_use(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "use" in entry


def _joined(outer: str, inner: str) -> str:
    """A key that is only dots stands for no level at all."""
    return ".".join(part for part in (outer, inner) if part.strip(".")) or "."


def _placed(entry: Mapping[str, Any], key: str, use: Mapping[str, Any]) -> dict[str, Any]:
    """A template's entry, with the library's names below `at` and the sizes renamed."""
    placed = dict(entry)
    for sized in placed.keys() & {"shape", "as", "groups", "shares"}:
        placed[sized] = _resized(entry[sized], use.get("sizes", {}))
    if "name" in entry:
        placed["name"] = use.get("at", "") + entry["name"]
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
