"""Writes torch's zip format, for torch.load with weights_only=True and with mmap=True."""

from collections.abc import Hashable
from functools import lru_cache
from math import prod
from typing import Any

from ...storage.archives.zip import ZipWriter
from ...storage.output import Output
from ...tensors import boxes, dtypes
from ...tensors.tensor import Tensor
from ...tensors.tree import Placeholder
from ..pickles.writer import PickleWriter, text
from .objects import STORAGES

DTYPES = tuple(dtypes.DTYPES.values())
_STORAGE_CLASSES = {dtype: f"torch.{kind}Storage" for kind, dtype in STORAGES.items()}


class _Writer(PickleWriter):
    """Collects the pickle, and the storages that it names."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.storages: dict[Hashable, tuple[str, Tensor]] = {}  # tied tensors share one
        super().__init__(self.data.extend)

    def tensor(self, tensor: Tensor) -> None:
        key, _ = self.storages.setdefault(tensor.identity, (str(len(self.storages)), tensor))
        before, after = _around_key(tensor.shape, tensor.dtype)
        self.write(before + text(key) + after)


@lru_cache(maxsize=256)
def _around_key(shape: boxes.Shape, dtype: dtypes.DType) -> tuple[bytes, bytes]:
    """A tensor's pickle, before and after the key of its storage."""
    before, after = bytearray(), bytearray()
    typed, count = _STORAGE_CLASSES.get(dtype), prod(shape)
    writer = PickleWriter(before.extend)
    writer.name(f"torch._utils._rebuild_tensor_v{2 if typed else 3}")
    writer.items(b"((", ("storage", Placeholder(typed or "torch.storage.UntypedStorage")), b"")
    writer = PickleWriter(after.extend)
    writer.items(b"", ("cpu", count if typed else count * dtype.size), b"tQ")
    rest = [
        0,
        shape,
        boxes.row_major_strides(shape),
        False,
        Placeholder("collections.OrderedDict", ()),
    ]
    writer.items(b"", rest if typed else [*rest, Placeholder(f"torch.{dtype}")], b"tR")
    return bytes(before), bytes(after)


def write(tree: Any, output: Output) -> None:
    """A zip of the pickle and a record for each storage."""
    pickle = _Writer()
    pickle.dump(tree)
    archive = ZipWriter(output)
    archive.add("archive/data.pkl", bytes(pickle.data))
    archive.add("archive/byteorder", b"little")
    for key, tensor in pickle.storages.values():
        archive.add(f"archive/data/{key}", tensor=tensor)
    archive.add("archive/version", b"3\n")
    archive.close()
