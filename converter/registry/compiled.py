"""Built-in mapping files as JSON, made when the package is built: PyYAML takes a third of a start.

Each holds the text that it was made from, so a file that is edited in a checkout is parsed anew.
"""

import json
import os
from typing import Any

from .sections import Section


def write(target: str, text: str, document: Section, path: str) -> None:
    """Store `document`, which is what the `text` of the file `path` parses to."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with open(target, "w") as file:
        json.dump([text, _packed(document, path)], file)


def read(target: str, text: str, path: str) -> Section | None:
    """The stored document, unless there is none for this very text."""
    try:
        with open(target, "rb") as file:
            stored_text, packed = json.loads(file.read())
    except FileNotFoundError:
        return None
    if stored_text != text:
        return None
    document: Section = _unpacked(packed, path)
    return document


def _packed(node: Any, path: str) -> Any:
    """Places keep only their line, since the file lies elsewhere once it is installed."""
    if isinstance(node, list):
        return [_packed(item, path) for item in node]
    if not isinstance(node, Section):
        return node
    places = [node.place, *map(node.where, node)]
    return {
        "lines": [place.removeprefix(path) for place in places],
        "items": {key: _packed(value, path) for key, value in node.items()},
    }


def _unpacked(node: Any, path: str) -> Any:
    if isinstance(node, list):
        return [_unpacked(item, path) for item in node]
    if not isinstance(node, dict):
        return node
    own_place, *places = (path + line for line in node["lines"])
    section = Section(own_place)
    section.update({key: _unpacked(value, path) for key, value in node["items"].items()})
    section.places = dict(zip(section, places))
    return section
