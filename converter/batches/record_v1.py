"""Carries over a line of a version 1 record, which names no source and has one stamp for all."""

import os
from typing import Any

from ..common.names import is_url
from ..common.remarks import Code, Remark
from ..common.stamps import Stamps
from ..storage import locations
from .fingerprints import ItemFingerprint, digest
from .items import Item
from .record import BatchRecord

KEPT = ".weightferry-earlier"


def carry_over(
    state: BatchRecord, item: Item, recipe: ItemFingerprint, source_files: list[str]
) -> list[Remark]:
    """Gives the item the output that its line describes, where that is safe. Returns warnings."""
    line = state.record_of(item)
    if "stamp" not in line or not isinstance(line.get("files"), list):
        return []
    paths, remarks = [state.path(name) for name in line["files"]], []
    found = [locations.stamps(path) for path in paths]
    if line["stamp"] != digest([sorted(stamps.values()) for stamps in found]):
        return []  # it has been changed since
    if line.get("recipe") != recipe.first_digest:
        # The source has changed, or this is another of the same name. Nothing tells which.
        files = {path: stamp for stamps in found for path, stamp in stamps.items()}
        if not _is_newer(source_files, files) or not _keep(state, list(files)):
            return []
        text = (
            "An earlier release's record does not say which source the old output came from, so "
            f"it is kept in {state.path(KEPT)}. Delete that when you no longer need it."
        )
        remarks.append(Remark(Code.OTHER_FILES, text, [KEPT]))
    # Stamped again, since linking a file moves its time of change.
    writes: Stamps = {
        name: stamp for path in paths for name, stamp in locations.stamps(path).items()
    }
    state.adopt(item, writes)
    return remarks


def _is_newer(sources: list[str], outputs: dict[str, list[Any]]) -> bool:
    if not outputs or any(map(is_url, [*sources, *outputs])):
        return False
    changes = [stamp[2] for path in sources for stamp in locations.stamps(path).values()]
    return bool(max(changes, default=0) > max(stamp[2] for stamp in outputs.values()))


def _keep(state: BatchRecord, files: list[str]) -> bool:
    try:
        for file in files:
            kept = os.path.join(state.path(KEPT), state.key(file).lstrip("/"))
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            os.link(file, kept)
    except OSError:
        return False
    return True
