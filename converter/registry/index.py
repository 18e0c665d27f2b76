"""Where architectures and layouts are found: the built-in folder, then WEIGHTFERRY_MAPPINGS."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache

from ..common.errors import MappingError, UsageError, nearest
from . import conventions, documents
from .layouts import Architecture, Layout
from .sections import Section

_DEFINITION = "architecture"
_MARKER = re.compile(r"^marker: *['\"]?([^'\"\s]+)", re.MULTILINE)


def _marker(path: str) -> str:
    found = _MARKER.search(documents.read_text(path))
    return found[1] if found else ""


_built_in_marker = cache(_marker)


@cache
def _built_in() -> dict[str, dict[str, str]]:
    """Looked up once, since a batch's worker plans thousands of times."""
    folders = [entry for entry in os.scandir(documents.BUILT_IN) if entry.is_dir()]
    return {
        folder.name: {
            name.removesuffix(".yaml"): os.path.join(folder.path, name)
            for name in sorted(os.listdir(folder))
            if name.endswith(".yaml")
        }
        for folder in sorted(folders, key=lambda entry: entry.name)
        if folder.name != "conventions" and folder.name[0] not in "._"
    }


class Registry:
    """Knows the paths of all files, and parses each when it is first needed."""

    def __init__(self) -> None:
        # architecture -> file's stem -> path
        self._paths = {name: dict(paths) for name, paths in _built_in().items()}
        self._files: dict[str, str] = {}  # files of rules, by stem
        self._architectures: dict[str, Architecture] = {}
        self._layouts: dict[tuple[str, str], Layout] = {}
        for root in filter(None, os.environ.get("WEIGHTFERRY_MAPPINGS", "").split(os.pathsep)):
            if not os.path.isdir(root):
                raise UsageError(f"WEIGHTFERRY_MAPPINGS names {root}, which is not a folder.")
            if os.path.exists(os.path.join(root, f"{_DEFINITION}.yaml")):
                self.add_folder(root)
                continue
            for name in sorted(os.listdir(root)):
                if name.endswith((".yaml", ".yml")):
                    self._files[os.path.splitext(name)[0]] = os.path.join(root, name)
                if (
                    name != "conventions"
                    and name[0] not in "._"
                    and os.path.isdir(os.path.join(root, name))
                ):
                    self.add_folder(os.path.join(root, name))

    def add_folder(self, folder: str) -> str:
        """Add an architecture, or more layouts of one that has the folder's name."""
        name = os.path.basename(os.path.abspath(folder))
        for file in sorted(os.listdir(folder)):
            if file.endswith((".yaml", ".yml")):
                self.add_file(name, os.path.join(folder, file))
        return name

    def add_file(self, architecture: str, path: str) -> str:
        """Add one layout, or the architecture's own file. Returns its name."""
        stem = os.path.splitext(os.path.basename(path))[0]
        self._paths.setdefault(architecture, {})[stem] = path
        return stem

    def file_named(self, name: str) -> str:
        """The file that a name stands for in WEIGHTFERRY_MAPPINGS, or else the name itself."""
        return name if os.path.exists(name) else self._files.get(name, name)

    def names(self) -> list[str]:
        """Of the architectures."""
        return list(self._paths)

    def path(self, architecture: str, layout: str = _DEFINITION) -> str:
        """The file of a layout, or of the architecture itself."""
        if architecture not in self._paths:
            raise UsageError(
                f"'{architecture}' is neither a known architecture nor a mapping file.",
                f"{nearest(architecture, self._paths)}The architectures are "
                f"{', '.join(self._paths)}.",
            )
        if layout not in self._paths[architecture]:
            known = self.layout_names(architecture)
            raise UsageError(
                f"{architecture} has no file '{layout}.yaml'.",
                f"{nearest(layout, known)}Its layouts are {', '.join(known)}.",
            )
        return self._paths[architecture][layout]

    def layout_names(self, architecture: str) -> list[str]:
        """Of one architecture."""
        return [name for name in self._paths[architecture] if name != _DEFINITION]

    def architecture(self, name: str) -> Architecture:
        """The architecture of this name."""
        if name not in self._architectures:
            self._architectures[name] = Architecture(name, documents.load(self.path(name)))
        return self._architectures[name]

    def layout(self, architecture: str, name: str) -> Layout:
        """One layout, with all that it extends."""
        if (architecture, name) not in self._layouts:
            document = self._document(architecture, name, 0)
            self._layouts[architecture, name] = Layout(
                self.architecture(architecture), name, document
            )
        return self._layouts[architecture, name]

    def _document(self, architecture: str, name: str, depth: int) -> Section:
        document = documents.load(self.path(architecture, name))
        if "extends" not in document:
            return document
        parent = document["extends"]
        if parent not in self.layout_names(architecture) or depth > 8:
            raise document.error("extends", f"'{parent}' is no other layout of {architecture}.")
        inherited = self._document(architecture, parent, depth + 1).merged(Section())
        inherited.pop("default_for", None)
        return inherited.merged(document)

    def layouts(self, architecture: str) -> list[Layout]:
        """All of one architecture."""
        self.path(architecture)
        return [self.layout(architecture, name) for name in self.layout_names(architecture)]

    def candidates(self, names: Iterable[str]) -> Iterator[Layout]:
        """Layouts whose `marker` stands in some name. The rest are not even parsed."""
        text = "\n".join(names)
        for architecture in self._paths:
            for name in self.layout_names(architecture):
                path = self._paths[architecture][name]
                marker_of = _built_in_marker if path.startswith(documents.BUILT_IN) else _marker
                if marker_of(path) in text:
                    yield self.layout(architecture, name)

    def default_layout(self, architecture: str, convention: str) -> Layout | None:
        """The layout that is written for a convention unless the user names another."""
        layouts = self.layouts(architecture)
        stated = [
            layout for layout in layouts if convention in layout.document.get("default_for", ())
        ]
        alike = [layout for layout in layouts if layout.convention.name == convention]
        if not stated and len(alike) > 1:
            names = ", ".join(layout.name for layout in alike)
            raise MappingError(
                f"{architecture} has several layouts for {convention}.",
                f"Pass --layout with one of {names}.",
            )
        if not stated and not alike:
            alike = [
                layout
                for layout in layouts
                if conventions.alike(layout.convention.name, convention)
                and layout.document.get("default_for")
            ]
        return stated[-1] if stated else next(iter(alike), None)
