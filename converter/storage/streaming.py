"""Moves tensors into the places that a writer laid out, in bounded blocks on several threads."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

from ..common.parallel import interleaved, run_all
from ..tensors import boxes
from ..tensors.scratch import scratch
from ..tensors.tensor import PLAIN_BLOCK, Tensor
from .output import OutputFile, Slot, Stretch
from .sinks import Sink

Progress: TypeAlias = Callable[[int, int], None]  # bytes done, bytes in all

_SMALL = 1 << 16  # below this the work is Python's, and threads only fight over the GIL
_TASK = 8 << 20
_BLOCK = 4 << 20  # stays in the shared cache, and threads seldom meet at the GIL


class Placed(NamedTuple):
    """A slot, and the file that it is in."""

    path: str
    slot: Slot


class Schedule(Protocol):
    """Decides when the tensors whose bytes are not yet at hand are written."""

    def delays(self, tensor: Tensor) -> bool:
        """Return whether this is one of them."""

    def take(
        self,
        delayed: list[Placed],
        write: Callable[[list[Placed]], None],
        skip: Callable[[int], None],
    ) -> None:
        """Call `write` for some slots at a time, and `skip` with the bytes of the others."""


class Streamer:
    """Writes what has been laid out, and reports its progress."""

    def __init__(
        self, total: int, progress: Progress | None, schedule: Schedule | None = None
    ) -> None:
        self._total, self._done, self._progress = total, 0, progress
        self._schedule = schedule
        self._lock = threading.Lock()

    def flush(self, files: list[OutputFile]) -> None:
        """Small tensors are written here, in runs. Large ones are shared out among threads."""
        laid_out = [(file, taken) for file in files if (taken := file.take()) or not file.size]
        for folder in dict.fromkeys(os.path.dirname(file.path) for file, _ in laid_out):
            os.makedirs(folder, exist_ok=True)
        is_little = sum(slot.end - slot.start for _, some in laid_out for slot in some) < _TASK
        most = _TASK if is_little else _SMALL  # too little to be worth starting threads for
        large: list[Placed] = []
        delayed: list[Placed] = []
        for file, stretches in laid_out:
            with Sink(file.path) as sink:
                if file.size > PLAIN_BLOCK and any(stretch.slots for stretch in stretches):
                    sink.reserve(file.size)
                for stretch in stretches:
                    for slot in self._write_small(stretch, sink, most):
                        waiting = delayed if self._is_delayed(slot.tensor) else large
                        waiting.append(Placed(file.path, slot))
        self._write_large(large)
        if self._schedule:
            self._schedule.take(delayed, self._write_large, self._advance)

    def _is_delayed(self, tensor: Tensor) -> bool:
        return self._schedule is not None and self._schedule.delays(tensor)

    def _write_large(self, slots: list[Placed]) -> None:
        by_file: dict[str, list[Slot]] = {}
        for path, slot in slots:
            by_file.setdefault(path, []).append(slot)
        if by_file:
            run_all(interleaved(self._tasks(path, some) for path, some in by_file.items()))

    def _tasks(self, path: str, slots: list[Slot]) -> Iterator[Callable[[], None]]:
        # A file takes one write at a time. Threads that wait here with large blocks fall out of
        # step, so one computes while another writes. For a small one, waking up would take longer.
        writing = threading.Lock()
        for slot in slots:
            yield from _Transfer(path, writing, slot, self._advance).tasks()

    def _write_small(self, stretch: Stretch, sink: Sink, most: int) -> list[Slot]:
        """Literal bytes, and tensors of up to `most` bytes, in runs. Gives the other slots."""
        literal, large = memoryview(stretch.literal), []
        run = scratch(most + 2 * PLAIN_BLOCK, "run")
        start, held = stretch.start, 0  # the run's place in the file, and its size
        used = moved = 0  # of the literal bytes; of tensors' bytes, since the last report
        for slot in stretch.slots:
            tensor, gap = slot.tensor, slot.offset - start - held
            if gap > PLAIN_BLOCK:  # a header, which needs no copy
                sink.write(start, run[:held])
                sink.write(start + held, literal[used : used + gap])
                start, held, used = slot.offset, 0, used + gap
            elif gap:
                run[held : held + gap] = literal[used : used + gap]
                held, used = held + gap, used + gap
            size = tensor.nbytes
            is_left = size > most or self._is_delayed(tensor)
            if not is_left:
                block, held, moved = run[held : held + size], held + size, moved + size
                if size:
                    tensor.fill_all(block)
                tensor.check()
                if slot.crc:
                    slot.checksum = slot.crc.of(block)
            else:
                large.append(slot)
            if is_left or held > PLAIN_BLOCK:
                sink.write(start, run[:held])
                self._advance(moved)
                start, held, moved = slot.offset + size, 0, 0
        sink.write(start, run[:held])
        sink.write(start + held, literal[used:])
        self._advance(moved)
        return large

    def _advance(self, count: int) -> None:
        if self._progress and count:
            with self._lock:
                self._done += count
                self._progress(min(self._done, self._total), self._total)


class _Transfer:
    """One tensor on its way. Whichever task ends last checks the source and sums the checksum."""

    def __init__(
        self, path: str, writing: threading.Lock, slot: Slot, advance: Callable[[int], None]
    ) -> None:
        self._path, self._writing = path, writing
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
        most = tensor.block_size
        if tensor.reads_grids:  # it needs no arrays of a block's size besides
            most = max(most, _BLOCK // tensor.dtype.size)
        for box in boxes.cut(boxes.whole(tensor.shape), most):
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
        with Sink(self._path) as sink:
            for first, last in self._aligned(start, stop, _BLOCK):
                block = scratch(last - first)
                blob.read_into(offset + first, block)
                self._put(sink, first, block)

    def _compute(self, position: int, box: boxes.Box) -> None:
        block = scratch(boxes.count(box) * self._tensor.dtype.size)
        self._tensor.fill(box, block)
        with Sink(self._path) as sink:
            self._put(sink, position, block)

    def _put(self, sink: Sink, position: int, block: memoryview) -> None:
        slot = self._slot
        checksum = slot.crc.of(block) if slot.crc else 0
        with self._writing if len(block) > _BLOCK else nullcontext():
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
