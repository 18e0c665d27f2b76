"""What a writer works with. A writer lays out bytes; the engine moves the tensors into place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ..common.records import frozen
from ..tensors.blobs import Blob
from ..tensors.checksums import Crc
from ..tensors.dtypes import DTYPES
from ..tensors.tensor import Stored, Tensor


class Slot:
    """The place of a tensor's row-major bytes. `checksum` is set once they have streamed."""

    def __init__(self, path: str, offset: int, tensor: Tensor, crc: Crc | None) -> None:
        self.path, self.offset, self.tensor, self.crc = path, offset, tensor, crc
        self.checksum = 0


class OutputFile:
    """The layout of one file. Nothing is written until the output is flushed."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.position = self.size = 0
        self.literals: list[tuple[int, bytearray]] = []
        self.slots: list[Slot] = []

    def write(self, data: bytes) -> None:
        """Put literal bytes at `position`."""
        if self.literals and self.literals[-1][0] + len(self.literals[-1][1]) == self.position:
            self.literals[-1][1].extend(data)
        else:
            self.literals.append((self.position, bytearray(data)))
        self._advance(len(data))

    def tensor(self, tensor: Tensor, crc: Crc | None = None) -> Slot:
        """Reserve the place of a tensor's bytes, which are summed with `crc` if one is given."""
        self.slots.append(Slot(self.path, self.position, tensor, crc))
        self._advance(tensor.nbytes)
        return self.slots[-1]

    def blob(self, blob: Blob) -> None:
        """Bytes that are streamed as they are."""
        self.tensor(Stored(blob, DTYPES["uint8"], (blob.size,)))

    def pieces(self) -> Iterator[tuple[int, bytearray | Slot]]:
        """Everything in the order of its offsets. A tensor hides the literal bytes under it."""
        literals = sorted(self.literals, key=lambda literal: literal[0], reverse=True)
        covered = 0
        for slot in [*sorted(self.slots, key=lambda slot: slot.offset), None]:
            limit = slot.offset if slot else self.size
            while literals and literals[-1][0] < limit:
                offset, data = literals[-1]
                if (start := max(offset, covered)) < min(limit, offset + len(data)):
                    yield start, data[start - offset : limit - offset]
                if offset + len(data) > limit:
                    break
                literals.pop()
            if slot:
                yield slot.offset, slot
                covered = max(covered, slot.offset + slot.tensor.nbytes)

    def _advance(self, count: int) -> None:
        self.position += count
        self.size = max(self.size, self.position)


class Output:
    """The files of one output, staged in `folder` under their final names."""

    def __init__(self, folder: str, name: str, flush: Callable[[list[OutputFile]], None]) -> None:
        self.folder, self.name, self._flush = folder, name, flush
        self.convention: str | None = None
        self.metadata: dict[str, str] = {}
        self.layer_names: dict[str, str] = {}  # for a format that numbers its layers
        self.structure: Any = None  # see Checkpoint.structure
        self.optional: set[str] = set()  # files that give way to one of the same name
        self._files: list[OutputFile] = []

    def file(self, path: str | None = None) -> OutputFile:
        """A new file: the output itself, or a relative path beside it."""
        self._files.append(OutputFile(f"{self.folder}/{self.name if path is None else path}"))
        return self._files[-1]

    def flush(self) -> None:
        """Write what has been laid out so far. Checksums are known after this."""
        self._flush(self._files)
        for file in self._files:
            file.literals, file.slots = [], []

    def beside(self, name: str) -> Output:
        """The same output under another name: one of its shards."""
        shard = Output(self.folder, name, self._flush)
        shard.convention, shard.metadata = self.convention, self.metadata
        return shard


class Contents(NamedTuple):
    """What an output's own file holds, and by name what the files beside it do."""

    main: Any
    beside: Mapping[str, Any] = frozen({})
