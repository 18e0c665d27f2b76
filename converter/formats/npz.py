"""numpy's `.npz`: a zip of `.npy` files. One `.npy`, or several in a row, read too."""

import re
from ast import literal_eval
from collections.abc import Iterator
from math import prod
from typing import Any

from ..common import limits
from ..common.errors import OutputError, SourceError, damaged
from ..common.lazy import np
from ..storage.archives.zip import ZipWriter
from ..storage.folders import Folder, ListedFolder, levels
from ..storage.output import Output
from ..tensors import dtypes
from ..tensors.blobs import Blob
from ..tensors.tensor import Stored, Tensor, checked_shape
from .checkpoint import Checkpoint
from .flax import variables
from .pickles import interpreter, parser
from .source import Source

DTYPES = tuple(dtypes.BY_CODE.values())
# numpy saves bfloat16, which it does not know, as two bytes of no type.
_DTYPES_READ = {**dtypes.BY_CODE, "V2": dtypes.BFLOAT16}
_MAGIC = b"\x93NUMPY"
# Equinox advises a line of JSON, with the model's settings, before its arrays.
_START = re.compile(rb"(\{.*\}\r?\n)?(?=\x93NUMPY)")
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
    return bool(_START.match(source.head))


def read(source: Source) -> Checkpoint:
    """Each array, under its member's name. Arrays in a row are numbered."""
    checkpoint = Checkpoint("npz", {}, None)
    if start := _START.match(source.head):
        arrays = list(_in_a_row(source, start.end(), checkpoint))
        checkpoint.tree = {str(number): array for number, array in enumerate(arrays)}
        if len(arrays) == 1:
            name = source.name.removesuffix(".npy")
            checkpoint.tree = arrays[0] if isinstance(arrays[0], dict) else {name: arrays[0]}
    else:
        for name, blob in _arrays(source.members):
            checkpoint.tree[name], size = _array(blob, source, checkpoint)
            if size != blob.size:
                raise damaged(blob.label, f"{blob.size - size:,} bytes follow its array")
    comment = getattr(source.members, "comment", b"")
    if comment.startswith(_COMMENT):
        checkpoint.convention = comment.removeprefix(_COMMENT).decode()
    else:
        variables.recognise(checkpoint)
    return checkpoint


def _in_a_row(source: Source, at: int, checkpoint: Checkpoint) -> Iterator[Any]:
    file = source.file
    for _ in range(limits.ENTRIES.most):
        array, size = _array(file.window(at, file.size - at), source, checkpoint)
        yield array
        if (at := at + size) == file.size:
            return
    raise limits.ENTRIES.error(source.label)


def _array(blob: Blob, source: Source, checkpoint: Checkpoint) -> tuple[Any, int]:
    """Return what the `.npy` at the start of a blob holds, and how many bytes it takes."""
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
    code, shape, at = header["descr"], checked_shape(header["shape"], blob.label), start + size
    if code == "|O":  # numpy pickles an array of objects, such as a dict of weights
        pickle = parser.Pickle(blob, at)
        checkpoint.code |= pickle.globals
        return interpreter.PickleInterpreter(blob.label, source.spool, {}).tree(
            pickle.root
        ), pickle.end
    dtype = _DTYPES_READ.get(code[1:]) if isinstance(code, str) else None
    if dtype is None:
        size = prod(shape) * np.lib.format.descr_to_dtype(code).itemsize
        return interpreter.other_array(code), at + blob.window(at, size).size
    data = blob.window(at, prod(shape) * dtype.size)
    tensor = Stored.filling(data, dtype, shape, header["fortran_order"], code[0] == ">")
    return tensor, at + data.size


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
