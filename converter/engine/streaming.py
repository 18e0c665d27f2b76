"""Moves tensors into the places that a writer laid out, in bounded blocks on several threads."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO, TypeAlias

from ..core import boxes
from ..core.output import OutputFile, Slot
from ..core.scratch import scratch
from ..core.tensor import PLAIN_BLOCK, REORDERED_BLOCK
from .parallel import run_all

Progress: TypeAlias = Callable[[int, int], None]  # bytes done, bytes in all

_WRITE = 1 << 17  # larger writes take larger pages of cache, which are slower to come by
_SMALL = 1 << 16  # below this the work is Python's, and threads only fight over the GIL


class Streamer:
    def __init__(self, total: int, progress: Progress | None) -> None:
        self._total, self._done, self._progress = total, 0, progress
        self._lock = threading.Lock()

    def flush(self, files: list[OutputFile]) -> None:
        large = []
        for file in files:
            os.makedirs(os.path.dirname(file.path), exist_ok=True)
            with _opened(file.path) as handle:
                if file.slots and file.size > PLAIN_BLOCK:
                    _reserve(handle, file.size)
                for offset, data in file.literals:
                    _write(handle, offset, memoryview(data))
                for slot in file.slots:
                    if slot.tensor.nbytes > _SMALL:
                        large.append(slot)
                    elif slot.tensor.nbytes:
                        _Transfer(slot, self._advance).whole(handle)
        if large:
            run_all(task for slot in large for task in _Transfer(slot, self._advance).tasks())

    def _advance(self, count: int) -> None:
        if self._progress:
            with self._lock:
                self._done += count
                self._progress(min(self._done, self._total), self._total)


def _opened(path: str) -> BinaryIO:
    flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
    return open(os.open(path, flags, 0o666), "wb", buffering=0)


def _reserve(handle: BinaryIO, size: int) -> None:
    """A full disk shows at once, and writes into reserved space are a third faster."""
    try:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(handle.fileno(), 0, size)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise


def _write(handle: BinaryIO, offset: int, data: memoryview) -> None:
    handle.seek(offset)
    while len(data):
        data = data[handle.write(data[:_WRITE]) :]


class _Transfer:
    """One tensor on its way. Whichever task ends last checks the source and sums the checksum."""

    def __init__(self, slot: Slot, advance: Callable[[int], None]) -> None:
        self._slot, self._tensor, self._advance = slot, slot.tensor, advance
        self._left = slot.tensor.nbytes
        self._sums: list[tuple[int, int, int]] = []
        self._lock = threading.Lock()

    def whole(self, handle: BinaryIO) -> None:
        position = 0
        for block in self._tensor.blocks():
            self._put(handle, position, block)
            position += len(block)

    def tasks(self) -> Iterator[Callable[[], None]]:
        tensor, position = self._tensor, 0
        if tensor.raw:
            for start in range(0, tensor.nbytes, REORDERED_BLOCK):
                yield partial(self._copy, start, min(start + REORDERED_BLOCK, tensor.nbytes))
            return
        for box in boxes.cut(boxes.whole(tensor.shape), tensor.block_size):
            yield partial(self._compute, position, box)
            position += boxes.count(box) * tensor.dtype.size

    def _copy(self, start: int, stop: int) -> None:
        assert self._tensor.raw is not None
        blob, offset = self._tensor.raw
        buffer = memoryview(bytearray(min(PLAIN_BLOCK, stop - start)))
        with _opened(self._slot.path) as handle:
            for position in range(start, stop, PLAIN_BLOCK):
                block = buffer[: stop - position]
                blob.read_into(offset + position, block)
                self._put(handle, position, block)

    def _compute(self, position: int, box: boxes.Box) -> None:
        dtype = self._tensor.dtype
        buffer = scratch(boxes.count(box) * dtype.size)
        self._tensor.read(box, buffer.view(dtype.carrier).reshape(boxes.extent(box)))
        with _opened(self._slot.path) as handle:
            self._put(handle, position, buffer.data)

    def _put(self, handle: BinaryIO, position: int, block: memoryview) -> None:
        slot = self._slot
        checksum = slot.crc.of(block) if slot.crc else 0
        _write(handle, slot.offset + position, block)
        self._advance(len(block))
        with self._lock:
            self._sums.append((position, len(block), checksum))
            self._left -= len(block)
            if self._left:
                return
        self._tensor.check()
        if slot.crc:
            for _, size, checksum in sorted(self._sums):
                slot.checksum = slot.crc.join(slot.checksum, checksum, size)
