"""Moves tensors into the places that a writer laid out, in bounded blocks on several threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from ..core import boxes
from ..core.output import OutputFile, Slot
from ..core.tensor import PLAIN_BLOCK
from .parallel import run_all
from .sinks import LARGE_PAGE, Sink

Progress: TypeAlias = Callable[[int, int], None]  # bytes done, bytes in all

_SMALL = 1 << 16  # below this the work is Python's, and threads only fight over the GIL
_TASK = 8 << 20


class Streamer:
    def __init__(self, total: int, progress: Progress | None) -> None:
        self._total, self._done, self._progress = total, 0, progress
        self._lock = threading.Lock()

    def flush(self, files: list[OutputFile]) -> None:
        files = [file for file in files if file.slots or file.literals or not file.size]
        for folder in dict.fromkeys(os.path.dirname(file.path) for file in files):
            os.makedirs(folder, exist_ok=True)
        transfers = []
        for file in files:
            if large := [slot for slot in file.slots if slot.tensor.nbytes > _SMALL]:
                with Sink(file.path) as sink:
                    may_map = file.size > PLAIN_BLOCK and sink.reserve(file.size)
                transfers += [_Transfer(slot, file.size * may_map, self._advance) for slot in large]
        if transfers:
            run_all(task for transfer in transfers for task in transfer.tasks())
        for (
            file
        ) in files:  # last, because a small write would leave a small page in a large one's way
            self._write_small(file)

    def _write_small(self, file: OutputFile) -> None:
        """Literal bytes and small tensors, joined where they are neighbours."""
        start, run, count = 0, bytearray(), 0
        with Sink(file.path) as sink:
            for offset, piece in file.pieces():
                if isinstance(piece, Slot) and piece.tensor.nbytes > _SMALL:
                    continue
                if offset != start + len(run) or len(run) > PLAIN_BLOCK:
                    sink.write(start, memoryview(run))
                    start, run = offset, bytearray()
                if isinstance(piece, Slot):
                    data = b"".join(piece.tensor.blocks())
                    piece.checksum = piece.crc.of(data) if piece.crc else 0
                    run += data
                    count += len(data)
                else:
                    run += piece
            sink.write(start, memoryview(run))
        self._advance(count)

    def _advance(self, count: int) -> None:
        if self._progress:
            with self._lock:
                self._done += count
                self._progress(min(self._done, self._total), self._total)


class _Transfer:
    """One tensor on its way. Whichever task ends last checks the source and sums the checksum."""

    def __init__(self, slot: Slot, mappable: int, advance: Callable[[int], None]) -> None:
        self._slot, self._tensor, self._mappable, self._advance = (
            slot,
            slot.tensor,
            mappable,
            advance,
        )
        self._left = slot.tensor.nbytes
        self._sums: list[tuple[int, int, int]] = []
        self._lock = threading.Lock()

    def tasks(self) -> Iterator[Callable[[], None]]:
        tensor, position = self._tensor, 0
        if tensor.raw:
            for start, stop in self._aligned(0, tensor.nbytes, _TASK):
                yield partial(self._copy, start, stop)
            return
        most = max(tensor.block_size, _TASK // tensor.dtype.size if self._mappable else 0)
        for box in boxes.cut(boxes.whole(tensor.shape), most):
            yield partial(self._compute, position, box)
            position += boxes.count(box) * tensor.dtype.size

    def _aligned(self, start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
        """Runs of the tensor's bytes that end on round offsets of the file."""
        while start < stop:
            yield start, (start := min(stop, start + step - (self._slot.offset + start) % step))

    def _copy(self, start: int, stop: int) -> None:
        assert self._tensor.raw is not None
        blob, offset = self._tensor.raw
        with Sink(self._slot.path) as sink:
            sink.allow_mapping(self._mappable)
            for first, last in self._aligned(
                start, stop, LARGE_PAGE if self._mappable else PLAIN_BLOCK
            ):
                with sink.block(self._slot.offset + first, last - first) as block:
                    blob.read_into(offset + first, block)
                    self._count(first, block)
                del block

    def _compute(self, position: int, box: boxes.Box) -> None:
        size = boxes.count(box) * self._tensor.dtype.size
        with Sink(self._slot.path) as sink:
            sink.allow_mapping(self._mappable)
            with sink.block(self._slot.offset + position, size) as block:
                self._tensor.fill(box, block)
                self._count(position, block)

    def _count(self, position: int, block: memoryview) -> None:
        slot = self._slot
        checksum = slot.crc.of(block) if slot.crc else 0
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
