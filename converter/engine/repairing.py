"""`repair`: the same checkpoint, less whatever needs code that may no longer exist."""

from __future__ import annotations

import os
from typing import Any

from ..core import tree
from ..core.blobs import Blob, File
from ..core.errors import SourceError
from ..core.options import Options
from ..core.output import Output
from ..core.report import Report
from ..core.stamps import present
from ..core.tensor import Tensor, Unreadable
from ..core.text import plural
from ..formats import torch
from ..formats.opening import open_checkpoint
from ..formats.pickles.writer import InlinePickleWriter
from ..formats.torch.reader import Embedded
from . import writing
from .destination import Destination
from .portable import Portable
from .staging import staged


class Repair(Report):
    def lines(self) -> list[str]:
        return [
            *(f"removed  {key}: {what}" for key, what in self["removed"].items()),
            *(f"changed  {key}: {what}" for key, what in self["changed"].items()),
            f"Wrote {self['destination']}: {plural(self['tensors'], 'tensor')} kept, "
            f"{len(self['removed'])} removed.",
            *self.remarks(),
        ]


def repair(src: str, dst: str | None, force: bool) -> Repair:
    checkpoint, _ = open_checkpoint(src)
    if checkpoint.format not in ("torch", "paddle", "oneflow"):
        raise SourceError(
            f"{src}: {checkpoint.format} holds no pickled code, so there is nothing to repair."
        )
    is_file = checkpoint.format == "oneflow" and all(map(os.path.isfile, checkpoint.paths or [""]))
    options = Options(to="oneflow-file" if is_file else checkpoint.format, force=force)
    destination = Destination(dst or f"{src.rstrip('/')}.repaired", options)
    sources = present(checkpoint.reads)
    destination.check(sources)
    portable = Portable(checkpoint.tree, checkpoint.format == "torch")
    if portable.tree is tree.REMOVE:
        raise SourceError(f"{src}: it holds nothing but code ({portable.removed['.']}).")
    tensors = {"/".join(path): v for path, v in tree.leaves(portable.tree) if isinstance(v, Tensor)}
    for name, tensor in tensors.items():
        if isinstance(tensor, Unreadable):
            raise tensor.error(f"{src}: '{name}'")
    if isinstance(checkpoint.structure, Embedded) and not checkpoint.structure:
        checkpoint.notes.append("The source was a plain pickle; open the result with torch.load.")
    writing.check_dtypes(tensors, destination)
    with staged(destination, sources, sum(t.nbytes for t in tensors.values())) as output:
        if isinstance(checkpoint.structure, Embedded) and checkpoint.structure:
            _write_embedded(portable.tree, checkpoint.structure, output)
        else:
            writing.write(portable.tree, destination, output)
    return Repair(
        source=src,
        destination=destination.path,
        format=checkpoint.format,
        tensors=len(tensors),
        removed=portable.removed,
        changed=portable.changed,
        notes=checkpoint.notes,
    )


def _write_embedded(root: dict[Any, Any], embedded: Embedded, output: Output) -> None:
    """Ray's container: a plain pickle in which some values are the bytes of a torch file."""
    container = dict(root)
    for number, (key, is_gzipped) in enumerate(embedded.items()):
        if key in container:
            part = output.beside(f"../part-{number}")  # beside what will be published
            torch.write(container[key], part)
            part.flush()
            blob = File(f"{part.folder}/{part.name}", str(key))
            container[key] = _gzipped(blob) if is_gzipped else blob
    InlinePickleWriter(output.file()).dump(container)


def _gzipped(file: File) -> Blob:
    from zlib_ng import zlib_ng

    compressor = zlib_ng.compressobj(1, wbits=31)
    with open(f"{file.path}.gz", "wb") as packed:
        packed.writelines(map(compressor.compress, file.chunks()))
        packed.write(compressor.flush())
    return File(packed.name, file.label)
