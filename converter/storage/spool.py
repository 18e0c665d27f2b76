"""Room on disk for bytes that cannot be read in place: inflated or decoded ones."""

import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import IO

from ..common.errors import OutputError
from ..tensors import kernel
from ..tensors.blobs import Blob, Bytes

_MEMORY = 8 << 20


class Spool(Blob):
    """One unnamed temporary file per opened checkpoint, so nothing is left behind."""

    label = "a temporary file"

    def __init__(self) -> None:
        self.size = 0
        self._in_memory = 0
        self._file: IO[bytes] | None = None
        self._appending = threading.Lock()
        self._seeking = threading.Lock()

    def keep(self, chunks: Iterable[bytes], label: str) -> Blob:
        """The chunks as one blob, which stays in memory only if it is small."""
        iterator = iter(chunks)
        first, second = next(iterator, b""), next(iterator, None)
        with self._appending:
            if second is None and self._in_memory + len(first) <= _MEMORY:
                self._in_memory += len(first)
                return Bytes(first, label)
            start = self.size
            self._append(first, label)
            self._append(second or b"", label)
            for chunk in iterator:
                self._append(chunk, label)
            return self.window(start, self.size - start, label)

    def _append(self, chunk: bytes, label: str) -> None:
        """Add a chunk at the end of the file."""

        try:
            with self._seeking:
                if self._file is None:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives on
                    weakref.finalize(self, self._file.close)
                if chunk == bytes(len(chunk)):
                    self._file.truncate(self.size + len(chunk))  # a hole takes no room
                else:
                    self._file.seek(self.size)
                    self._file.write(chunk)
                    self._file.flush()
                self.size += len(chunk)
        except OSError as error:
            raise OutputError(
                f"{label}: cannot unpack it in {tempfile.gettempdir()}: {error.strerror}.",
                "Free some space there, or point TMPDIR at a larger disk.",
            ) from None

    def read_into(self, offset: int, out: memoryview) -> None:
        self.gather(offset, 0, len(out), out)

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        if self._file is not None and run:
            with self._seeking:
                kernel.gather(self._file.fileno(), offset, stride, run, out)
