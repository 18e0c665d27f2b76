"""A digest of an item's source, options and mappings, which changes when any of them does."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from ..common.version import VERSION as RELEASE
from ..formats.file_names import ADAPTER_CONFIGS
from ..registry.documents import BUILT_IN
from ..storage import locations
from .items import PATH_OPTIONS, Item

# The release that wrote records of version 1, and the digest of its built-in mappings.
_FIRST_RELEASE = ("0.1.0", "2af809a6f2bd94804a6adbddd120acb3558f6a3f4da441a38a07e0233dca9b57")


class ItemFingerprint(NamedTuple):
    """Of one item."""

    digest: str
    first_digest: str  # as a record of version 1 would hold it
    size: int  # of the source


def digest(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


class Fingerprints:
    """Makes each item's, reading no file twice."""

    def __init__(self) -> None:
        self._stamps, self._contents = cache(locations.stamps), cache(_contents)
        folders = filter(None, os.environ.get("WEIGHTFERRY_MAPPINGS", "").split(os.pathsep))
        added = [_contents(folder) for folder in folders]
        self._registry = digest([RELEASE, _contents(BUILT_IN), *added])
        self._first_registry = digest([*_FIRST_RELEASE, *added])

    def of(self, item: Item, files: list[str]) -> ItemFingerprint:
        """`files` are all that the item's conversion may read."""
        options = item.options
        stamps = sorted(
            (os.path.basename(n), s) for file in files for n, s in self._stamps(file).items()
        )
        changed = options.shaping_changes()
        for name in changed.keys() & PATH_OPTIONS:
            path, function = changed[name], ""
            if isinstance(path, tuple):
                changed[name] = [sorted(self._stamps(file_path).values()) for file_path in path]
                continue
            if name.endswith("_model"):
                path, _, function = path.rpartition(":")
            found = self._stamps(path) or self._stamps(f"{path}.index")
            if name == "merge_lora":  # where it names the weights, their config lies beside them
                for config in ADAPTER_CONFIGS:
                    found = {**found, **self._stamps(os.path.join(os.path.dirname(path), config))}
            changed[name] = [sorted(found.values()) or path, function]
        if os.path.lexists(options.mapping):
            changed["mapping"] = self._contents(options.mapping, with_siblings=True)
        return ItemFingerprint(
            digest([self._registry, sorted(changed.items()), stamps]),
            digest([self._first_registry, sorted(changed.items()), stamps]),
            sum(stamp[0] for _, stamp in stamps),
        )


def _contents(path: str, with_siblings: bool = False) -> str:
    total = hashlib.sha256()
    for file in sorted(locations.stamps(path)):
        if file == path or file.endswith((".yaml", ".yml")):
            with suppress(OSError), open(file, "rb") as opened:
                data = opened.read(1 << 23)
                total.update(data)
                # A layout is read together with the rest of its folder.
                if (
                    with_siblings
                    and file == path
                    and b"rules:" not in data
                    and b"pairs:" not in data
                ):
                    total.update(_contents(os.path.dirname(path) or ".").encode())
    return total.hexdigest()
