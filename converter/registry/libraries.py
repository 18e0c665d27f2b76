"""The libraries whose users open a model's folder with one call, from `_libraries.yaml`."""

import os
from typing import NamedTuple

from ..common.records import Json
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


class Holdings(NamedTuple):
    """What a folder holds beside its weights."""

    has_tokenizer: bool
    medium: str | None  # what its preprocessor takes, if it has one
    is_narrow: bool = False  # its config names a dtype below float32


def preparer_of(library: Library, holdings: Holdings) -> Json:
    """Return the calls that open a folder's tokenizer and its preprocessor, but no model."""
    about = library.about
    return {
        "library": library.name,
        "package": about["package"],
        "method": about["method"],
        "patch": list(about.get("patch", ())),
        "model": None,
        "arguments": {},
        "tokenizer": about["tokenizer"] if holdings.has_tokenizer else None,
        "processor": about.section("processors").get(holdings.medium or ""),
        "finish": [],
    }


def lines_of(loader: Json, folder: str) -> list[str]:
    """Return the lines of Python that make a loader's calls."""
    more = "".join(f", {key}={value!r}" for key, value in loader["arguments"].items())
    calls = {
        name: f"{loader[name]}.{loader['method']}({folder!r}{more * (name == 'model')})"
        for name in ("model", "tokenizer", "processor")
        if loader[name]
    }
    lines = [f"from {loader['package']} import {', '.join(loader[name] for name in calls)}"]
    processor = calls.pop("processor", None)
    lines += [f"{', '.join(calls)} = {', '.join(calls.values())}"] if calls else []
    lines += [f"processor = {processor}"] if processor else []
    return [*loader["patch"], *lines, *loader["finish"]]


def loader_of(variant: Variant, weights: str, holdings: Holdings) -> Json | None:
    """The calls that open a folder of this layout, whose weights are in the file `weights`."""
    if (library := library_of(variant)) is None or not library.reads(weights):
        return None
    about, head = library.about, variant.head
    kind = variant.architecture.document.section("inputs").get("kind")
    auto = about["auto"].get(f"{kind} {head}", about["auto"].get(head))
    auto = variant.document.get("auto_class", auto and about.get("auto_prefix", "") + auto)
    more = {} if holdings.has_tokenizer else about.section("without_tokenizer").section(auto)
    return {
        **preparer_of(library, holdings),
        "model": auto or variant.worded(variant.document["model"]).partition(":")[2],
        "arguments": {
            **about.section("arguments"),
            **variant.document.section("loader_arguments"),
            **(about.section("if_narrow") if holdings.is_narrow else {}),
            **more,
        },
        "finish": [*about.get("finish", ()), *variant.document.get("loader_lines", ())],
    }
