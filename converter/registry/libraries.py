"""The libraries whose users open a model's folder with one call, from `_libraries.yaml`."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..common.records import Json
from . import documents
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


def loader_of(variant: Variant, weights: str, has_tokenizer: bool) -> Json | None:
    """The calls that open a folder of this layout, whose weights are in the file `weights`."""
    if (library := library_of(variant)) is None or not library.reads(weights):
        return None
    about, head = library.about, variant.head
    kind = variant.architecture.document.section("inputs").get("kind")
    auto = about["auto"].get(f"{kind} {head}", about["auto"].get(head))
    auto = variant.document.get("auto_class", auto and about.get("auto_prefix", "") + auto)
    more = {} if has_tokenizer else about.section("without_tokenizer").section(auto)
    return {
        "library": library.name,
        "package": about["package"],
        "method": about["method"],
        "model": auto or variant.worded(variant.document["model"]).partition(":")[2],
        "arguments": {
            **about.section("arguments"),
            **variant.document.section("loader_arguments"),
            **more,
        },
        "tokenizer": about["tokenizer"] if has_tokenizer else None,
    }
