"""The libraries whose users open a model's folder with one call, from `_libraries.yaml`."""

import os
import textwrap
from typing import NamedTuple

from . import conventions, documents
from .layouts import Variant
from .sections import Section


def described() -> Section:
    """The whole file."""
    return documents.load(os.path.join(documents.BUILT_IN, "conventions", "_libraries.yaml"))


class Library(NamedTuple):
    """One of them."""

    name: str
    about: Section

    @property
    def has_presets(self) -> bool:
        """Whether its config is a constructor's arguments, and not transformers' dialect."""
        return "preset" in self.about

    @property
    def tokenizers_as(self) -> str:
        """The library whose names its tokenizers' classes have."""
        return str(self.about.get("tokenizers_as", self.name))

    def reads(self, file: str) -> bool:
        """Whether its loader looks for weights of this name, or for shards that an index lists."""
        return file.removesuffix(".index.json") in self.about["weights"]


def library_of(variant: Variant) -> Library | None:
    """The library whose folders a layout is written in, if any."""
    document = variant.document
    if document.get("writes_config") or document.get("backbone"):
        package = str(document.get("model")).partition(":")[0]
        for name, about in described()["libraries"].items():
            if (about["package"], about["convention"]) == (package, variant.convention.name):
                return Library(name, about)
    return None


def library_in(framework: str) -> Library | None:
    """Return the usual library of a framework, for a model that no layout describes."""
    for name, about in described()["libraries"].items():
        if conventions.convention(about["convention"]).framework == framework:
            return Library(name, about)
    return None


def patch_for(model: str) -> list[str]:
    """Return the lines without which the library of `PACKAGE:NAME` cannot be imported."""
    package = model.partition(":")[0].partition(".")[0]
    libraries = described()["libraries"].values()
    matching = (about for about in libraries if about["package"].partition(".")[0] == package)
    return [line for about in matching for line in about.get("patch", ())]


def patch_of(variant: Variant) -> list[str]:
    """Return the lines without which a layout's model cannot be imported, or run on a CPU."""
    lines, library = patch_for(variant.declared.model), library_of(variant)
    if library and (about := library.about.section("stand_ins")):
        stand_ins = "\n".join(about["operators"][name] for name in variant.declared.stand_ins)
        lines += [*about["start"], *textwrap.indent(stand_ins, "    ").splitlines()]
    return lines
