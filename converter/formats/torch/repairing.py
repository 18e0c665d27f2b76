"""Writes a repaired checkpoint in the container that it came in."""

from typing import Any

from ...common.lazy import zlib_ng
from ...storage.output import Output
from ...tensors.blobs import Blob
from ...tensors.files import File
from ..checkpoint import Checkpoint
from ..pickles.writer import InlinePickleWriter
from .reader import Embedded
from .writer import write


def write_repaired(checkpoint: Checkpoint, root: Any, output: Output) -> list[str]:
    """Returns notes for the report."""
    embedded = checkpoint.structure
    if isinstance(embedded, Embedded) and embedded:
        _write_embedded(root, embedded, output)
        return []
    write(root, output)
    if isinstance(embedded, Embedded):
        return ["The source was a plain pickle; open the result with torch.load."]
    return []


def _write_embedded(root: dict[Any, Any], embedded: Embedded, output: Output) -> None:
    """Ray's container: a plain pickle in which some values are the bytes of a torch file."""
    container = dict(root)
    for number, (key, is_gzipped) in enumerate(embedded.items()):
        if key in container:
            part = output.beside(f"../part-{number}")  # beside what will be published
            write(container[key], part)
            part.flush()
            blob = File(f"{part.folder}/{part.name}", str(key))
            container[key] = _gzipped(blob) if is_gzipped else blob
    InlinePickleWriter(output.file()).dump(container)


def _gzipped(file: File) -> Blob:

    compressor = zlib_ng.compressobj(1, wbits=31)
    with open(f"{file.path}.gz", "wb") as packed:
        packed.writelines(map(compressor.compress, file.chunks()))
        packed.write(compressor.flush())
    return File(packed.name, file.label)
