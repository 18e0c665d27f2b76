"""Builds every model type of the libraries, and writes the catalogue's files."""

from __future__ import annotations

import json
import logging
import multiprocessing
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import torch

from .config_keys import keys_by_type
from .entries import Entry
from .libraries import LIBRARIES, on_meta
from .loading import loading_by_type

FOLDER = Path(__file__).parents[2] / "mappings" / "catalogue"
_TABLES = {"config_keys": keys_by_type, "loading": loading_by_type}
_line = partial(json.dumps, sort_keys=True, separators=(",", ":"))


def entry_of(library: str, model_type: str) -> dict[str, Any]:
    """What all the classes of one type show. It has no `kinds` if none shows anything."""
    entry, models, unbuilt = Entry(), [], []
    for model_class, build in LIBRARIES[library].builders(model_type):
        if prefix := getattr(model_class, "base_model_prefix", ""):
            entry.prefix = entry.prefix or f"{prefix}."
        try:
            models.append((model_class, on_meta(build)))
        except Exception:
            unbuilt.append(model_class)
    for _, model in models:
        entry.add_model(model)
        entry.add_ties(model)
    for model_class, model in models:
        if model_class:
            entry.add_optional_layers(model)
    for model_class in filter(None, unbuilt):
        entry.add_class(model_class)
    return entry.as_json()


def write_library(library: str) -> None:
    """A line for each entry. Types with the same layers share one."""
    names = sorted(LIBRARIES[library].types())
    types: dict[str, list[str]] = {}
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=40) as pool:
        for name, entry in zip(names, pool.imap(partial(entry_of, library), names)):
            if "kinds" in entry:
                types.setdefault(_line(entry), []).append(name)
    lines = [
        _line({"types": type_names, **json.loads(entry)}) for entry, type_names in types.items()
    ]
    (FOLDER / f"{library}.jsonl").write_text("\n".join(lines) + "\n", newline="\n")
    print(f"{library}: {sum(map(len, types.values()))} of {len(names)} types")


def write_indexes() -> None:
    """Where each entry's line starts, by its types and by its anchors."""
    starts: dict[str, dict[str, Any]] = {}
    anchors: dict[str, list[str]] = {}
    for library, about in LIBRARIES.items():
        start, starts[library] = 0, {"version": about.version, "types": {}}
        for line in (FOLDER / f"{library}.jsonl").read_bytes().splitlines(keepends=True):
            entry = json.loads(line)
            starts[library]["types"].update(dict.fromkeys(entry["types"], start))
            for pattern in entry.get("anchors", ()):
                anchors.setdefault(pattern, []).append(f"{library} {start}")
            start += len(line)
    for name, index in (("types", starts), ("anchors", anchors)):
        (FOLDER / f"{name}.json").write_text(_line(index) + "\n", newline="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)
    for name in sys.argv[1:] or [*LIBRARIES, *_TABLES]:
        if name in _TABLES:
            (FOLDER / f"{name}.json").write_text(_line(_TABLES[name]()) + "\n", newline="\n")
        else:
            write_library(name)
    write_indexes()
