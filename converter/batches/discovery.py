"""Finds the checkpoints that globs and folders stand for. The parts of one save are one item."""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..checkpoint.parallel.runs import runs_among
from ..common.errors import UsageError
from ..common.names import as_hub_url, is_url, natural, starting
from ..common.remarks import Code, Remark
from ..common.text import first_few
from ..formats.file_names import (
    BUNDLE_PART,
    MODEL_FILES,
    QUANTISATION_FILES,
    SAVE_MARKERS,
    WITH_PARTS,
    has_weights_suffix,
    index_of,
    is_part,
    looks_like_weights,
)
from ..formats.shards import SHARD
from ..registry.model_options import config_words
from ..storage import locations

_MAGIC = re.compile(r"[*?[]")
_MARKERS = {*SAVE_MARKERS, "saved_model.pb", "data.pkl"}


class FoundSource(NamedTuple):
    """One checkpoint that a search found."""

    path: str
    select: str | None = None  # the first shard of a set that has no index
    is_folder: bool = False

    @property
    def place(self) -> str:
        """What its output is named after."""
        if self.select and (shard := SHARD.fullmatch(self.select)):
            return f"{self.path}/{shard[1]}{shard[4]}"
        return self.path


class Finder:
    """Searches folders and globs, and remembers each folder that it has listed."""

    def __init__(self) -> None:
        self.entries = cache(locations.entries)
        self._sorted_entries = cache(lambda folder: sorted(self.entries(folder)))
        self._is_save = cache(self._look_for_save)
        self._passed_over: list[str] = []

    @property
    def remarks(self) -> list[Remark]:
        """On files that a search left out, though their suffixes are those of weights."""
        if not (paths := list(dict.fromkeys(self._passed_over))):
            return []
        text = (
            f"Not taken for models, by their names: {first_few(paths, 5)}. Name one to convert it."
        )
        return [Remark(Code.SOURCE, text, paths)]

    def find(self, pattern: str) -> tuple[list[FoundSource], str]:
        """The items, and the folder that their paths are relative to."""
        pattern = as_hub_url(pattern).rstrip("/") or "/"
        if _MAGIC.search(pattern) and not os.path.lexists(pattern):
            base = os.path.dirname(_MAGIC.split(pattern)[0])
            hits = sorted((hit.rstrip("/") for hit in locations.expand(pattern)), key=natural)
            is_picky = not pattern.endswith("*")  # it names a suffix, so every hit is meant
            found = [item for hit in hits for item in self._items(hit, base, is_picky)]
        elif (
            pattern.startswith("hf://")
            and not looks_like_weights(pattern)
            and (pattern.count("/") <= 3 or re.search(r"@refs/\w+/[^/]+$", pattern))
        ):
            found, base = [FoundSource(pattern, is_folder=True)], os.path.dirname(pattern)
        else:
            found = list(self._items(pattern, os.path.dirname(pattern), True))
            base = pattern if self.entries(pattern) else os.path.dirname(pattern)
        if not found:
            raise UsageError(
                f"{pattern}: no checkpoint was found there.",
                "Check the path. Quote a glob, and write ** for any depth of folders.",
            )
        while any(not locations.is_inside(item.place, base or ".") for item in found):
            base, below = os.path.split(locations.normal(base or "."))
            if not below:  # the root itself was named
                break
        return list(dict.fromkeys(found)), base or "."

    def _items(self, path: str, base: str, is_named: bool) -> Iterator[FoundSource]:
        """The checkpoints behind one hit. A file inside a save stands for that save."""
        parent, name = os.path.split(path)
        folder, outermost = parent, None
        while len(folder) >= len(base) and folder != os.path.dirname(folder):
            outermost, folder = (
                folder if self._is_save(folder) else outermost,
                os.path.dirname(folder),
            )
        siblings = self.entries(parent)
        if outermost:
            yield FoundSource(outermost, is_folder=True)
        elif siblings.get(name, False) or (name not in siblings and self.entries(path)):
            yield from self._walk(path, set())
        elif is_named or looks_like_weights(name) or BUNDLE_PART.fullmatch(name):
            yield self._whole(parent, name)
        elif has_weights_suffix(name):
            self._passed_over.append(path)

    def _look_for_save(self, folder: str) -> bool:
        entries = self.entries(folder)
        if _MARKERS & entries.keys() and ("data.pkl" not in entries or entries.get("data")):
            return True
        first = next((name for name in sorted(entries) if entries[name]), None)
        return first is not None and {"meta", "out"} <= self.entries(f"{folder}/{first}").keys()

    def _walk(self, folder: str, above: set[str]) -> Iterator[FoundSource]:
        """Every checkpoint below a folder. `above` are the folders that led here."""
        real = folder if is_url(folder) else os.path.realpath(folder)
        if real in above:  # a link that leads back up
            return
        if self._is_save(folder):
            yield FoundSource(folder, is_folder=True)
            return
        entries = self.entries(folder)
        ranks = runs_among(n for n in entries if entries[n] or looks_like_weights(n))
        if any(run.is_certain and len(run.names) > 1 for run in ranks):
            yield FoundSource(folder, is_folder=True)
            return
        is_model = any(name in entries for name in MODEL_FILES) and any(
            name in entries for name in (*config_words()["files"], *MODEL_FILES[1::2])
        )
        if is_model:
            yield FoundSource(folder, is_folder=True)
        for name in sorted(entries, key=natural):
            is_hidden = name.startswith((".", "__"))
            if entries[name]:
                is_stage = is_model and "modules.json" in entries and re.match(r"\d+_", name)
                if not is_hidden and not is_stage:
                    yield from self._walk(f"{folder}/{name}", above | {real})
            elif is_hidden or not looks_like_weights(name):
                if has_weights_suffix(name):
                    self._passed_over.append(f"{folder}/{name}")
            else:
                whole = self._whole(folder, name)
                if not (is_model and os.path.basename(whole.place) in MODEL_FILES):
                    yield whole

    def _whole(self, folder: str, name: str) -> FoundSource:
        """The checkpoint that a file is, or is a part of."""
        siblings = self.entries(folder)
        if (index := index_of(name)) and index in siblings:
            name = index
        elif shard := SHARD.fullmatch(name):
            name = f"{shard[1]}{shard[4]}.index.json"
            if name not in siblings:
                return FoundSource(folder or ".", f"{shard[1]}-00001-of-{shard[3]}{shard[4]}")
        return FoundSource(os.path.join(folder, name))

    def files_of(self, found: FoundSource) -> list[str]:
        """All that a conversion of it may read: its parts, and the config beside it."""
        if self.entries(found.path) and not found.select:
            if self._is_save(found.path) or not any(
                n in self.entries(found.path) for n in MODEL_FILES
            ):
                return [found.path]
            return [
                f"{found.path}/{n}"
                for n, is_folder in self.entries(found.path).items()
                if not is_folder
            ]
        folder, name = os.path.split(found.place)
        siblings = self.entries(folder)
        wanted = (name, *config_words()["files"], *QUANTISATION_FILES)
        related = [n for n in wanted if n in siblings]
        if name not in siblings or ".index" in name or name.endswith(WITH_PARTS):
            stem = re.sub(r"(\.[^.]*)?(\.index\.json)?$", "", name, count=1)
            related += filter(
                is_part, starting(self._sorted_entries(folder), f"{stem}.", f"{stem}-")
            )
        if shard := SHARD.fullmatch(name):  # of a set that has no index
            others = filter(
                None, map(SHARD.fullmatch, starting(self._sorted_entries(folder), shard[1]))
            )
            related += [
                other_name[0]
                for other_name in others
                if other_name.group(1, 3, 4) == shard.group(1, 3, 4)
            ]
        return [os.path.join(folder, related_name) for related_name in dict.fromkeys(related)] or [
            found.path
        ]
