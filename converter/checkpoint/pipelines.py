"""A diffusers pipeline: a folder whose index lists models, schedulers and tokenizers."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..common.errors import ConverterError, SourceError
from ..common.json_data import json_value
from ..common.names import as_hub_url
from ..common.records import Json
from ..common.stamps import Stamps
from ..formats.file_names import PIPELINE_INDEX, looks_like_weights
from ..storage.folders import Folder
from ..tensors.blobs import Blob
from .opening import locate
from .weights import Weights, open_weights


class Pipeline(NamedTuple):
    """Its index has been read, and none of its models."""

    path: str
    inside: str  # the way to the index in an archive, with a slash at its end; or ""
    folder: Folder
    stated: Json  # the index
    reads: Stamps

    def components(self) -> dict[str, Folder]:
        """Return the folder of each component. Raises if one is missing."""
        found = {}
        for name, entry in self.stated.items():
            if isinstance(entry, list) and len(entry) == 2 and all(entry):
                folder = self.folder.child(name) if re.fullmatch(r"[A-Za-z]\w*", name) else None
                if not isinstance(folder, Folder):
                    raise SourceError(
                        f"{self.path}: {PIPELINE_INDEX} lists '{name:.60}', which has no folder.",
                        "Get a whole copy of the pipeline.",
                    )
                found[name] = folder
        return found

    def models(self) -> list[str]:
        """Return the components that have weights. Raises if a model's are missing."""
        names = []
        for name, folder in self.components().items():
            if any(map(looks_like_weights, folder.names())):
                names.append(name)
            elif "config.json" in folder.names():
                raise SourceError(
                    f"{self.path}: the model '{name}' has no weights.",
                    "Get a whole copy of the pipeline.",
                )
        return names

    def open_model(self, name: str, streams: bool = False) -> Weights:
        """Open one component as a model's folder."""
        if os.path.isfile(self.path):
            return open_weights(self.path, self.inside + name)._replace(asked_key=None)
        return open_weights(f"{self.path.rstrip('/')}/{name}", streams=streams)

    def other_files(self) -> dict[str, Blob]:
        """Return the index, the pipeline's own code, and each component's files but its weights."""
        names = [n for n in self.folder.names() if n == PIPELINE_INDEX or n.endswith(".py")]
        files = {name: blob for name in names if (blob := self.folder.file(name))}
        for name, folder in self.components().items():
            files.update(_files_below(folder, f"{name}/"))
        return files

    def left_out(self) -> list[str]:
        """Return the checkpoints beside the components, such as all of them in one file."""
        return [name for name in self.folder.names() if looks_like_weights(name)]


def _files_below(folder: Folder, start: str) -> Iterator[tuple[str, Blob]]:
    for name in folder.names():
        if name.startswith((".", "__")) or looks_like_weights(name) or ".index." in name:
            continue
        if isinstance(child := folder.child(name), Blob):
            yield start + name, child
        elif child and start.count("/") < 3:
            yield from _files_below(child, f"{start}{name}/")


def is_local_pipeline(path: str) -> bool:
    """Return whether a path is a pipeline's folder on disk. This costs next to nothing."""
    return "\0" not in path and os.path.isfile(os.path.join(path, PIPELINE_INDEX))


def find_pipeline(path: str) -> Pipeline | None:
    """Return the pipeline that a folder, an archive or a URL holds, if it holds one."""
    path, inside, index = as_hub_url(path), "", None
    reads: Stamps = {}
    with suppress(ConverterError, OSError, ValueError):
        folder = _folder_at(path, reads)
        if len(names := folder.names()) == 1 and isinstance(only := folder.child(names[0]), Folder):
            folder, inside = only, f"{names[0]}/"
        index = folder.file(PIPELINE_INDEX)
    if index is None or (inside and not os.path.isfile(path)):
        return None
    stated = json_value(index.read_all(), index.label)
    if not isinstance(stated, dict):
        raise SourceError(f"{index.label}: it is no pipeline's index.", "Get a whole copy of it.")
    return Pipeline(path, inside, folder, stated, reads)


def _folder_at(path: str, reads: Stamps) -> Folder:
    if path.startswith("hf://"):
        from ..storage import hub

        found = hub.locate(path, [PIPELINE_INDEX], reads)
        if not isinstance(found, str):
            return found.folder
        path = found
    return locate(path, reads).members
