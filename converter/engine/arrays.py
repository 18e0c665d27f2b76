"""`load` and `save`: checkpoints as mappings from names to numpy arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..core.computed import cast
from ..core.dtypes import parse_cast_target
from ..core.errors import UsageError
from ..core.lazy import Array
from ..core.options import Options
from ..core.stamps import present
from ..core.tensor import InMemory, Tensor
from . import writing
from .destination import Destination
from .opened import Opened
from .staging import staged


class Weights(Mapping[str, Array]):
    """Each array is read, and its checksum checked, when it is looked up. None is kept."""

    def __init__(self, source: Opened) -> None:
        self.format = source.checkpoint.format
        self._source = source

    def __getitem__(self, name: str) -> Array:
        return self._source.selection.tensors[name].numpy()

    def __contains__(self, name: object) -> bool:
        return name in self._source.selection.tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.selection.tensors)

    def __len__(self) -> int:
        return len(self._source.selection.tensors)

    def __repr__(self) -> str:
        return f"<{len(self)} tensors of {self._source.checkpoint.label}>"


def save(arrays: Mapping[str, Any], dst: str, options: Options) -> None:
    if not isinstance(arrays, Mapping) or not all(isinstance(name, str) for name in arrays):
        raise UsageError("save() takes a mapping from names to arrays, and then the path.")
    destination = Destination(dst, options)
    if destination.format.writer is None:
        raise UsageError(f"{destination.format.name} holds a whole model.", "Use convert().")
    source = arrays._source if isinstance(arrays, Weights) else None
    tensors: dict[str, Tensor] = (
        dict(source.readable()) if source else {n: InMemory(a) for n, a in arrays.items()}
    )
    if options.dtype:
        dtype = parse_cast_target(options.dtype)
        tensors = {n: cast(t, dtype, n, False) for n, t in tensors.items()}
    files = present(source.checkpoint.reads) if source else set()
    destination.check(files)
    writing.check_dtypes(tensors, destination)
    with staged(destination, files, sum(tensor.nbytes for tensor in tensors.values())) as output:
        output.convention = source.checkpoint.convention if source else None
        writing.write(tensors, destination, output)
