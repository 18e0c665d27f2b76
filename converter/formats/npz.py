"""numpy's `.npz`: a zip of `.npy` files. A single `.npy` reads too."""

from __future__ import annotations

from ast import literal_eval
from collections.abc import Iterator
from typing import Any

from ..common.errors import OutputError, SourceError, damaged
from ..storage.archives.zip import ZipWriter
from ..storage.folders import Folder, ListedFolder, levels
from ..storage.output import Output
from ..tensors import dtypes
from ..tensors.blobs import Blob
from ..tensors.tensor import Stored, Tensor
from ..tensors.tree import Placeholder
from .checkpoint import Checkpoint
from .source import Source

DTYPES = tuple(dtypes.BY_CODE.values())
_MAGIC = b"\x93NUMPY"
_COMMENT = b"convention="  # the zip's comment says whose way round the matrices are


def _arrays(folder: Folder) -> Iterator[tuple[str, Blob]]:
    if isinstance(folder, ListedFolder):
        yield from (
            (path[:-4], blob) for path, blob in folder.paths.items() if path.endswith(".npy")
        )


def sniff(source: Source) -> bool:
    """Whether it is one array, or a zip of nothing but arrays."""
    if source.head.startswith(b"PK") and isinstance(source.members, ListedFolder):
        return 0 < len(source.members.paths) == sum(1 for _ in _arrays(source.members))
    return source.head.startswith(_MAGIC)


def read(source: Source) -> Checkpoint:
    """Each array, under its member's name."""
    if source.head.startswith(_MAGIC):
        return Checkpoint("npz", {source.name.removesuffix(".npy"): _array(source.file)}, None)
    comment = getattr(source.members, "comment", b"")
    convention = comment.removeprefix(_COMMENT).decode() if comment.startswith(_COMMENT) else None
    return Checkpoint("npz", {name: _array(b) for name, b in _arrays(source.members)}, convention)


def _array(blob: Blob) -> Any:
    """The tensor of one `.npy` file."""

    head = blob.read(0, 12)
    start = 10 if head[6] == 1 else 12
    size = int.from_bytes(head[8:start], "little")
    try:
        if not head.startswith(_MAGIC) or size > 10_000:
            raise SyntaxError
        header = literal_eval(
            blob.read(start, size).decode("utf-8").replace("L,", ",").replace("L)", ")")
        )
    except (SyntaxError, MemoryError):
        raise damaged(blob.label, "its array header is unreadable") from None
    code = header["descr"]
    if not isinstance(code, str) or code[1:] not in dtypes.BY_CODE:
        return Placeholder(f"a numpy array of {code!s:.40}")
    data = blob.window(start + size, blob.size - start - size)
    dtype = dtypes.BY_CODE[code[1:]]
    return Stored.filling(data, dtype, header["shape"], header["fortran_order"], code[0] == ">")


def write(tensors: dict[str, Tensor], output: Output) -> None:
    """A zip with no compression."""
    archive = ZipWriter(output)
    for name, tensor in tensors.items():
        try:
            levels(name, name)
        except SourceError:
            raise OutputError(
                f"'{name}' is not safe as a name in a zip.", "Use --rename."
            ) from None
        fields = {"descr": f"<{tensor.dtype.code}", "fortran_order": False, "shape": tensor.shape}
        text = repr(fields).encode()
        text += b" " * (-(len(text) + 11) % 64) + b"\n"
        archive.add(
            f"{name}.npy", _MAGIC + b"\1\0" + len(text).to_bytes(2, "little") + text, tensor
        )
    archive.close(_COMMENT + output.convention.encode() if output.convention else b"")
