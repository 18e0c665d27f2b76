"""`load` and `save`: checkpoints as mappings from names to numpy arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..checkpoint.viewing import Views, viewed
from ..checkpoint.weights import Weights, open_weights
from ..common.errors import UsageError
from ..common.lazy import Array
from ..common.report import issue_warnings
from ..common.stamps import present
from ..options import Options
from ..tensors.computed import cast
from ..tensors.dtypes import parse_cast_target
from ..tensors.tensor import InMemory, Tensor
from ..writing import writer
from ..writing.destination import Destination
from ..writing.ownership import Rights
from ..writing.staging import staged
from .requests import output_request


class Arrays(Mapping[str, Array]):
    """A checkpoint as a mapping that reads and checks each array when it is looked up."""

    def __init__(self, source: Weights) -> None:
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


def load(src: str, key: str | None, views: Views) -> Arrays:
    """Return a checkpoint's weights as a lazy mapping, under their stored names."""
    source = viewed(open_weights(src, key), views)
    issue_warnings(remark.text for remark in source.remarks() if remark.severity != "note")
    return Arrays(source)


def save(arrays: Mapping[str, Any], dst: str, options: Options) -> None:
    """Write arrays to `dst`. Those from `load` are streamed, and keep their convention."""
    if not isinstance(arrays, Mapping) or not all(isinstance(name, str) for name in arrays):
        raise UsageError("save() takes a mapping from names to arrays, and then the path.")
    destination = Destination(dst, output_request(options), Rights(options.force))
    if destination.format.writer is None:
        raise UsageError(f"{destination.format.name} holds a whole model.", "Use convert().")
    source = arrays._source if isinstance(arrays, Arrays) else None
    tensors: dict[str, Tensor] = (
        dict(source.readable()) if source else {n: InMemory(a) for n, a in arrays.items()}
    )
    if options.dtype:
        dtype = parse_cast_target(options.dtype)
        tensors = {n: cast(t, dtype, n, False) for n, t in tensors.items()}
    files = present(source.checkpoint.reads) if source else set()
    destination.check(files)
    writer.check_dtypes(tensors, destination)
    with staged(destination, files, sum(tensor.nbytes for tensor in tensors.values())) as output:
        output.convention = source.checkpoint.convention if source else None
        writer.write(tensors, destination, output)
