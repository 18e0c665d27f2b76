"""Writes torch's zip format, for torch.load with weights_only=True and with mmap=True."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from ...core import boxes, dtypes
from ...core.output import Output
from ...core.tensor import Tensor
from ...core.tree import Placeholder
from ..containers.zip import ZipWriter
from ..pickles.writer import PickleWriter
from .objects import STORAGES

DTYPES = tuple(dtypes.DTYPES.values())
_STORAGE_CLASSES = {dtype: f"torch.{kind}Storage" for kind, dtype in STORAGES.items()}


class _Writer(PickleWriter):
    def __init__(self) -> None:
        self.data = bytearray()
        self.storages: dict[Hashable, tuple[str, Tensor]] = {}  # tied tensors share one
        super().__init__(self.data.extend)

    def tensor(self, tensor: Tensor) -> None:
        key, _ = self.storages.setdefault(tensor.identity, (str(len(self.storages)), tensor))
        typed = _STORAGE_CLASSES.get(tensor.dtype)
        storage_class = Placeholder(typed or "torch.storage.UntypedStorage")
        self.name(f"torch._utils._rebuild_tensor_v{2 if typed else 3}")
        size = tensor.count if typed else tensor.nbytes
        self.items(b"((", ("storage", storage_class, key, "cpu", size), b"tQ")
        hooks = Placeholder("collections.OrderedDict", ())
        rest = [0, tensor.shape, boxes.row_major_strides(tensor.shape), False, hooks]
        self.items(b"", rest if typed else [*rest, Placeholder(f"torch.{tensor.dtype}")], b"tR")


def write(tree: Any, output: Output) -> None:
    pickle = _Writer()
    pickle.dump(tree)
    archive = ZipWriter(output)
    archive.add("archive/data.pkl", bytes(pickle.data))
    archive.add("archive/byteorder", b"little")
    for key, tensor in pickle.storages.values():
        archive.add(f"archive/data/{key}", tensor=tensor)
    archive.add("archive/version", b"3\n")
    archive.close()
