"""Moves tensors into the places that a writer laid out, in bounded blocks on several threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from ..common.parallel import run_all
from ..tensors import boxes
from ..tensors.scratch import scratch
from ..tensors.tensor import PLAIN_BLOCK
from .output import OutputFile, Slot
from .sinks import Sink

Progress: TypeAlias = Callable[[int, int], None]  # bytes done, bytes in all

_SMALL = 1 << 16  # below this the work is Python's, and threads only fight over the GIL
_TASK = 8 << 20


class Streamer:
    """Writes what has been laid out, and reports its progress."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self._total, self._done, self._progress = total, 0, progress
        self._lock = threading.Lock()

    def flush(self, files: list[OutputFile]) -> None:
        """Small tensors are written here, in runs. Large ones are shared out among threads."""
        files = [file for file in files if file.slots or file.literals or not file.size]
        for folder in dict.fromkeys(os.path.dirname(file.path) for file in files):
            os.makedirs(folder, exist_ok=True)
        large = []
        is_little = sum(slot.tensor.nbytes for file in files for slot in file.slots) < _TASK
        small = _TASK if is_little else _SMALL  # too little to be worth starting threads for
        for file in files:
            with Sink(file.path) as sink:
                if file.slots and file.size > PLAIN_BLOCK:
                    sink.reserve(file.size)
                self._write_small(file, sink, small)
            large += [slot for slot in file.slots if slot.tensor.nbytes > small]
        if large:
            run_all(task for slot in large for task in _Transfer(slot, self._advance).tasks())

    def _write_small(self, file: OutputFile, sink: Sink, most: int) -> None:
        """Literal bytes and small tensors, joined where they are neighbours."""
        run, start, held = scratch(most + PLAIN_BLOCK, "run"), 0, 0
        for offset, piece in file.pieces():
            size = piece.tensor.nbytes if isinstance(piece, Slot) else len(piece)
            if offset != start + held or held + size > PLAIN_BLOCK:
                sink.write(start, run[:held])
                start, held = offset, 0
            if size > most:
                sink.write(offset, memoryview(b"" if isinstance(piece, Slot) else piece))
                continue
            block, held = run[held : held + size], held + size
            if not isinstance(piece, Slot):
                block[:] = piece
                continue
            if size:
                piece.tensor.fill(boxes.whole(piece.tensor.shape), block)
            piece.tensor.check()
            piece.checksum = piece.crc.of(block) if piece.crc else 0
            self._advance(size)
        sink.write(start, run[:held])

    def _advance(self, count: int) -> None:
        if self._progress:
            with self._lock:
                self._done += count
                self._progress(min(self._done, self._total), self._total)


class _Transfer:
    """One tensor on its way. Whichever task ends last checks the source and sums the checksum."""

    def __init__(self, slot: Slot, advance: Callable[[int], None]) -> None:
        self._slot, self._tensor, self._advance = slot, slot.tensor, advance
        self._left = slot.tensor.nbytes
        self._sums: list[tuple[int, int, int]] = []
        self._lock = threading.Lock()

    def tasks(self) -> Iterator[Callable[[], None]]:
        """Pieces of work that may run in any order."""
        tensor, position = self._tensor, 0
        if tensor.raw:
            for start, stop in self._aligned(0, tensor.nbytes, _TASK):
                yield partial(self._copy, start, stop)
            return
        for box in boxes.cut(boxes.whole(tensor.shape), tensor.block_size):
            yield partial(self._compute, position, box)
            position += boxes.count(box) * tensor.dtype.size

    def _aligned(self, start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
        """Runs of the tensor's bytes that end on round offsets of the file."""
        while start < stop:
            to_round_offset = step - (self._slot.offset + start) % step
            end = min(stop, start + to_round_offset)
            yield start, end
            start = end

    def _copy(self, start: int, stop: int) -> None:
        assert self._tensor.raw is not None
        blob, offset = self._tensor.raw
        with Sink(self._slot.path) as sink:
            for first, last in self._aligned(start, stop, PLAIN_BLOCK):
                block = scratch(last - first)
                blob.read_into(offset + first, block)
                self._put(sink, first, block)

    def _compute(self, position: int, box: boxes.Box) -> None:
        block = scratch(boxes.count(box) * self._tensor.dtype.size)
        self._tensor.fill(box, block)
        with Sink(self._slot.path) as sink:
            self._put(sink, position, block)

    def _put(self, sink: Sink, position: int, block: memoryview) -> None:
        slot = self._slot
        checksum = slot.crc.of(block) if slot.crc else 0
        sink.write(slot.offset + position, block)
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
