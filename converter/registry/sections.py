"""A YAML mapping that knows where it was written, and the parser that makes one."""

from __future__ import annotations

from typing import Any

from ..common.errors import MappingError
from ..common.lazy import yaml


class Section(dict[Any, Any]):
    """A YAML mapping that knows where it and each of its keys were written."""

    def __init__(self, place: str = "") -> None:
        super().__init__()
        self.place = place
        self.places: dict[Any, str] = {}

    def where(self, key: Any) -> str:
        """The file and line of a key, or of the section if it has no such key."""
        return self.places.get(key, self.place)

    def error(self, key: Any, problem: str, remedy: str = "") -> MappingError:
        """An error that points to a key's line."""
        return MappingError(f"{self.where(key)}: {problem}", remedy)

    def section(self, key: str) -> Section:
        """The mapping under a key, or an empty one."""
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


_MAX_NODES, _MAX_DEPTH = 500_000, 20


def parse_yaml(path: str, content: str, is_ours: bool = False) -> Any:
    """The document, with a Section for each mapping. `path` is only for messages."""
    # The C parser recurses without limit, so only our own files go through it.
    fast = getattr(yaml, "CSafeLoader", None) if is_ours else None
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
    """Turns YAML's nodes into values, within limits on size and depth."""

    def __init__(self, path: str, loader: Any) -> None:
        self._path, self._loader, self._count = path, loader, 0

    def build(self, node: Any, depth: int) -> Any:
        """The value of one node."""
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
