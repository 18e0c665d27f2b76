"""Where architectures and layouts are found: the built-in folder, then WEIGHTFERRY_MAPPINGS."""

import os
from collections.abc import Iterable
from functools import cache

from ..common.errors import MappingError, UsageError, nearest
from ..common.questions import question
from ..common.text import flag
from . import blocks, conventions, documents, name_index
from .layouts import Architecture, Layout
from .sections import Section

_DEFINITION = "architecture"
_DEEPEST = 8  # files that extend one another


@cache
def _built_in_names() -> list[str]:
    """Looked up once, since a batch's worker plans thousands of times."""
    folders = (entry.name for entry in os.scandir(documents.BUILT_IN) if entry.is_dir())
    return sorted(n for n in folders if n not in ("catalogue", "conventions") and n[0] not in "._")


@cache
def _built_in_paths(architecture: str) -> dict[str, str]:
    folder = os.path.join(documents.BUILT_IN, architecture)
    names = sorted(os.listdir(folder)) if architecture in _built_in_names() else []
    return {n.removesuffix(".yaml"): os.path.join(folder, n) for n in names if n.endswith(".yaml")}


class Registry:
    """Knows the paths of all files, and parses each when it is first needed."""

    def __init__(self) -> None:
        self._added: dict[str, dict[str, str]] = {}  # the user's files, by architecture and stem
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
        self._added.setdefault(architecture, {})[stem] = path
        return stem

    def file_named(self, name: str) -> str:
        """The file that a name stands for in WEIGHTFERRY_MAPPINGS, or else the name itself."""
        return name if os.path.exists(name) else self._files.get(name, name)

    def has(self, name: str) -> bool:
        """Whether `--mapping NAME` would find an architecture or a file."""
        return name in self.names() or os.path.isfile(self.file_named(name))

    def names(self) -> list[str]:
        """Of the architectures."""
        return list(dict.fromkeys([*_built_in_names(), *self._added]))

    def _paths(self, architecture: str) -> dict[str, str]:
        return _built_in_paths(architecture) | self._added.get(architecture, {})

    def path(self, architecture: str, layout: str = _DEFINITION) -> str:
        """The file of a layout, or of the architecture itself."""
        if architecture not in self.names():
            raise UsageError(
                f"'{architecture}' is neither a known architecture nor a mapping file.",
                f"{nearest(architecture, self.names())}The architectures are "
                f"{', '.join(self.names())}.",
            )
        if layout not in self._paths(architecture):
            known = self.layout_names(architecture)
            raise UsageError(
                f"{architecture} has no file '{layout}.yaml'.",
                f"{nearest(layout, known)}Its layouts are {', '.join(known)}.",
            )
        return self._paths(architecture)[layout]

    def layout_names(self, architecture: str) -> list[str]:
        """Of one architecture."""
        return [name for name in self._paths(architecture) if name != _DEFINITION]

    def architecture(self, name: str) -> Architecture:
        """The architecture of this name."""
        if name not in self._architectures:
            self._architectures[name] = Architecture(name, self._definition(name, 0))
        return self._architectures[name]

    def layout(self, architecture: str, name: str) -> Layout:
        """One layout, with all that it extends."""
        if (architecture, name) not in self._layouts:
            document = self._document(architecture, name, 0)
            self._layouts[architecture, name] = Layout(
                self.architecture(architecture), name, document
            )
        return self._layouts[architecture, name]

    def _definition(self, name: str, depth: int) -> Section:
        """An architecture's file, with all that it extends."""
        document = blocks.expanded(documents.load(self.path(name)), "kind")
        if "extends" not in document:
            return document
        parent = document["extends"]
        if parent not in self.names() or depth > _DEEPEST:
            raise document.error("extends", f"'{parent}' is no other architecture.")
        inherited = self._definition(parent, depth + 1).merged(Section())
        for key in ("about", "model_types"):
            inherited.pop(key, None)
        merged = inherited.merged(document)
        merged["harmless"] = [*inherited.get("harmless", ()), *document.get("harmless", ())]
        return merged

    def _document(self, architecture: str, name: str, depth: int) -> Section:
        document = blocks.expanded(documents.load(self.path(architecture, name)), "name")
        if "extends" not in document:
            return document
        owner, _, parent = document["extends"].rpartition("/")
        owner = owner or architecture
        if owner not in self.names() or parent not in self.layout_names(owner) or depth > _DEEPEST:
            raise document.error("extends", f"'{parent}' is no other layout of {owner}.")
        inherited = self._document(owner, parent, depth + 1).merged(Section())
        if owner == architecture:  # two layouts cannot both be the default
            inherited.pop("default_for", None)
        return inherited.merged(document)

    def layouts(self, architecture: str) -> list[Layout]:
        """All of one architecture."""
        self.path(architecture)
        return [self.layout(architecture, name) for name in self.layout_names(architecture)]

    def candidates(self, names: Iterable[str], model_type: str | None = None) -> list[Layout]:
        """The layouts that these names may fit. With a model type, only its own and the user's.

        The index rules out most built-in layouts, which are then not even parsed.
        """
        index, found = name_index.stored(), name_index.layouts_with(names)
        unindexed = {*self._added, *_built_in_names()}.difference(index["architectures"])
        found.update(
            f"{unindexed_name}/{n}"
            for unindexed_name in unindexed
            for n in self.layout_names(unindexed_name)
        )
        found.update(
            f"{added_name}/{n}" for added_name, paths in self._added.items() for n in paths
        )
        wanted = {layout_name.partition("/")[0] for layout_name in found}
        if model_type is not None:
            wanted &= {*index["types"].get(model_type, ()), *unindexed, *self._added}
        return [
            self.layout(architecture, name)
            for architecture in filter(wanted.__contains__, self.names())
            for name in self.layout_names(architecture)
            if f"{architecture}/{name}" in found
        ]

    def default_layout(self, architecture: str, convention: str) -> Layout | None:
        """The layout that is written for a convention unless the user names another."""
        layouts = self.layouts(architecture)
        stated = [
            layout for layout in layouts if convention in layout.document.get("default_for", ())
        ]
        layouts = [layout for layout in layouts if layout.document.get("default_for") != []]
        alike = [layout for layout in layouts if layout.convention.name == convention]
        if not stated and len(alike) > 1:
            names = ", ".join(layout.name for layout in alike)
            answers = (flag("layout", layout.name) for layout in alike)
            raise MappingError(
                f"{architecture} has several layouts for {convention}.",
                f"Pass --layout with one of {names}.",
            ).asking(question(architecture, "whose names to write", answers))
        if not stated and not alike:
            alike = [
                layout
                for layout in layouts
                if conventions.alike(layout.convention.name, convention)
                and layout.document.get("default_for")
            ]
        return stated[-1] if stated else next(iter(alike), None)
