"""What a writer works with. A writer lays out bytes; the engine moves the tensors into place."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..common.records import frozen
from ..tensors.blobs import Blob
from ..tensors.checksums import Crc
from ..tensors.dtypes import DTYPES
from ..tensors.tensor import Stored, Tensor


class Slot:
    """The place of a tensor's row-major bytes. `checksum` is set once they have streamed."""

    __slots__ = ("checksum", "crc", "offset", "tensor")

    def __init__(self, offset: int, tensor: Tensor, crc: Crc | None) -> None:
        self.offset, self.tensor, self.crc, self.checksum = offset, tensor, crc, 0


class Stretch:
    """A part of a file with no gaps: its slots, and all the literal bytes around them."""

    __slots__ = ("end", "literal", "slots", "start")

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.literal = bytearray()
        self.slots: list[Slot] = []


class OutputFile:
    """The layout of one file. Nothing is written until the output is flushed."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.position = 0
        self._stretches = [Stretch(0)]

    def write(self, data: bytes) -> None:
        """Put literal bytes at `position`."""
        stretch = self._stretches[-1]
        if stretch.end != self.position:
            stretch = self._started()
        stretch.literal += data
        self.position = stretch.end = stretch.end + len(data)

    def tensor(self, tensor: Tensor, crc: Crc | None = None) -> Slot:
        """Reserve the place of a tensor's bytes, which are summed with `crc` if one is given."""
        stretch, slot = self._stretches[-1], Slot(self.position, tensor, crc)
        if stretch.end != self.position:
            stretch = self._started()
        stretch.slots.append(slot)
        self.position = stretch.end = stretch.end + tensor.nbytes
        return slot

    def blob(self, blob: Blob) -> None:
        """Bytes that are streamed as they are."""
        self.tensor(Stored(blob, DTYPES["uint8"], (blob.size,)))

    @property
    def size(self) -> int:
        """Of all that has been laid out."""
        return max(stretch.end for stretch in self._stretches)

    def take(self) -> list[Stretch]:
        """What has been laid out since the last time."""
        taken, self._stretches = self._stretches, [Stretch(self.size)]
        return [stretch for stretch in taken if stretch.end > stretch.start or stretch.slots]

    def _started(self) -> Stretch:
        self._stretches.append(Stretch(self.position))
        return self._stretches[-1]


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
        self._endings: list[Callable[[], None]] = []

    def file(self, path: str | None = None) -> OutputFile:
        """A new file: the output itself, or a relative path beside it."""
        self._files.append(OutputFile(f"{self.folder}/{self.name if path is None else path}"))
        return self._files[-1]

    def flush(self) -> None:
        """Write what has been laid out so far. Checksums are known after this."""
        self._flush(self._files)
        if self._endings:
            while self._endings:
                self._endings.pop(0)()
            self._flush(self._files)

    def afterwards(self, ending: Callable[[], None]) -> None:
        """Have more laid out once the checksums are known. Other files need not wait for that."""
        self._endings.append(ending)

    def beside(self, name: str) -> Output:
        """The same output under another name: one of its shards. All are written together."""
        shard = Output(self.folder, name, self._flush)
        shard.convention, shard.metadata = self.convention, self.metadata
        shard._files, shard._endings = self._files, self._endings
        return shard

    def below(self, folder: str, name: str) -> Output:
        """Another model's output in a subfolder. All are written together."""
        inner = Output(f"{self.folder}/{folder}", name, self._flush)
        inner._files, inner._endings = self._files, self._endings
        return inner


class Contents(NamedTuple):
    """What an output's own file holds, and by name what the files beside it do."""

    main: Any
    beside: Mapping[str, Any] = frozen({})
