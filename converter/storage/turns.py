"""Converts a hub's shards while they arrive, with at most two of them on the disk.

A journal lists what has arrived and what has been written, each with its CRC32, so a run that was
killed goes on from there. Nothing is taken over that does not still have its checksum.
"""

import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from ..common.lazy import hashlib
from ..common.names import natural
from ..common.parallel import in_background
from ..tensors.blobs import Blob, summed
from ..tensors.checksums import CRC32, Crc
from ..tensors.files import File
from ..tensors.statistics import sha256
from ..tensors.tensor import Tensor
from .locks import resumable_folder
from .output import Slot
from .shards import Shard, Unreachable, bytes_by_shard
from .streaming import Placed

_OUTPUT, _SOURCE, _JOURNAL = "output", "source", "journal.jsonl"


class Journal:
    """Lines of JSON, each with some facts. One that a kill cut short is ignored."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.facts: dict[str, Any] = {}
        with suppress(FileNotFoundError), open(path, "rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):
                    self.facts.update(json.loads(line))

    def add(self, facts: Mapping[str, Any]) -> None:
        """Note them, also in the file."""
        self.facts.update(facts)
        with open(self._path, "a") as file:
            file.write(f"\n{json.dumps(facts)}")

    def remove(self) -> None:
        """After this, no run takes anything over."""
        self.facts.clear()
        with suppress(FileNotFoundError):
            os.unlink(self._path)


class _Task(NamedTuple):
    """A tensor that is to be written into its place, or else only hashed."""

    key: str  # in the journal
    needs: Counter[Shard]
    tensor: Tensor
    placed: Placed | None = None


class Turns:
    """Has the tensors written shard by shard. `hashed` are others, which are to be compared."""

    def __init__(self, recipe: str, hashed: Sequence[Tensor]) -> None:
        self._recipe = recipe
        self._hash_keys = {tensor: f"hash {at}" for at, tensor in enumerate(hashed)}
        self._download: Future[str] | None = None
        self._folder = ""  # into which that goes

    @contextmanager
    def stage_in(self, home: str, entry: str) -> Iterator[str]:
        """Yield a hidden folder for the output, with whatever an interrupted run wrote there."""
        with resumable_folder(home, entry, (KeyboardInterrupt, Unreachable)) as folder:
            self._stage, self._source = (os.path.join(folder, name) for name in (_OUTPUT, _SOURCE))
            self.journal = Journal(os.path.join(folder, _JOURNAL))
            if self.journal.facts.get("recipe") != self._recipe:
                self.journal.remove()
                for path in filter(os.path.exists, (self._stage, self._source)):
                    shutil.rmtree(path)
                self.journal.add({"recipe": self._recipe})
            for path in (self._stage, self._source):
                os.makedirs(path, exist_ok=True)
            try:
                yield self._stage
            except Unreachable as error:
                error.remedy += " The same command then goes on from the last shard that arrived."
                raise
            except Exception:
                if self._download:  # it cannot be stopped, and would make the folder anew
                    wait([self._download])
                raise

    def delays(self, tensor: Tensor) -> bool:
        """See `Schedule`, as for `take`."""
        return bool(tensor.nbytes and bytes_by_shard(tensor))

    def hash_of(self, tensor: Tensor) -> str:
        """For one of `hashed`, once the output is written."""
        return str(self.journal.facts.get(self._hash_keys[tensor]) or sha256(tensor))

    def take(
        self,
        delayed: list[Placed],
        write: Callable[[list[Placed]], None],
        skip: Callable[[int], None],
    ) -> None:
        """The first call also hashes the tensors that are to be compared."""
        tasks = [
            _Task(key, bytes_by_shard(tensor), tensor)
            for tensor, key in self._hash_keys.items()
            if key not in self.journal.facts and self.delays(tensor)
        ]
        for placed in delayed:
            path, slot = placed
            key = f"{os.path.relpath(path, self._stage)} {slot.offset} {slot.tensor.nbytes}"
            slot.crc = slot.crc or CRC32
            if self._is_written(key, path, slot, slot.crc):
                skip(slot.tensor.nbytes)
            else:
                tasks.append(_Task(key, bytes_by_shard(slot.tensor), slot.tensor, placed))
        if tasks:
            self._in_turn(tasks, partial(self._do, write))

    def _is_written(self, key: str, path: str, slot: Slot, crc: Crc) -> bool:
        """If so, the slot gets its checksum."""
        if key not in self.journal.facts:
            return False
        written, end = File(path, path), slot.offset + slot.tensor.nbytes
        if written.size < end:
            return False
        checksum = summed(written, crc, slot.offset, end)
        if checksum != self.journal.facts[key]:
            return False
        slot.checksum = checksum
        return True

    def _in_turn(self, tasks: list[_Task], do: Callable[[list[_Task]], None]) -> None:
        """Each shard is converted while the next one arrives."""
        needed = {shard for task in tasks for shard in task.needs}
        shards = sorted(needed, key=lambda shard: natural(shard.address))
        turns = _by_turn(tasks, shards)
        self._keep_only(shards)
        self._fetch(shards[0])
        earlier = None  # the shard before, if a tensor has parts in both
        for at, shard in enumerate(shards):
            self._receive(shard)
            if earlier:
                do([task for task in turns[at] if earlier in task.needs])
                self._release(earlier)
            if shards[at + 1 :]:
                self._fetch(shards[at + 1])
            do([task for task in turns[at] if earlier not in task.needs])
            is_needed = any(shard in task.needs for turn in turns[at + 1 : at + 2] for task in turn)
            earlier = shard if is_needed else None
            if not is_needed:
                self._release(shard)

    def _do(self, write: Callable[[list[Placed]], None], tasks: list[_Task]) -> None:
        write([task.placed for task in tasks if task.placed])
        self.journal.add(
            {t.key: t.placed.slot.checksum if t.placed else sha256(t.tensor) for t in tasks}
        )

    def _path_of(self, shard: Shard) -> str:
        return os.path.join(self._source, hashlib.sha256(shard.address.encode()).hexdigest())

    def _keep_only(self, shards: Iterable[Shard]) -> None:
        """Take over those of these shards that have arrived, and remove all else."""
        by_path = {self._path_of(shard): shard for shard in shards}
        for name in os.listdir(self._source):
            shard = by_path.get(path := os.path.join(self._source, name))
            noted = shard and self.journal.facts.get(shard.address)
            if os.path.isdir(path):  # a download that did not end
                shutil.rmtree(path, ignore_errors=True)
            elif shard and _crc32_of(File(path, path)) == noted:
                shard.local = File(path, shard.label)
            else:
                os.unlink(path)

    def _fetch(self, shard: Shard) -> None:
        if not shard.local:
            self._folder = os.path.join(self._source, os.urandom(6).hex())
            self._download = in_background(
                partial(shard.parts.store.download, shard.name, self._folder)
            )

    def _receive(self, shard: Shard) -> None:
        if not shard.local and self._download:
            os.replace(self._download.result(), path := self._path_of(shard))
            shutil.rmtree(self._folder)
            shard.local = File(path, shard.label)
            self.journal.add({shard.address: _crc32_of(shard.local)})

    def _release(self, shard: Shard) -> None:
        shard.local = None
        shard.parts.forget()
        os.unlink(self._path_of(shard))


def _by_turn(tasks: list[_Task], shards: list[Shard]) -> list[list[_Task]]:
    """Give each task the first turn in which the most of its bytes are on the disk.

    A turn has its shard, and the one before. Bytes from any other are fetched by themselves.
    """
    places, turns = {shard: at for at, shard in enumerate(shards)}, [list[_Task]() for _ in shards]
    for task in tasks:
        sizes = Counter({places[shard]: size for shard, size in task.needs.items()})
        turns[max(sorted(sizes), key=lambda at: sizes[at] + sizes[at - 1])].append(task)
    return turns


def _crc32_of(file: Blob) -> int:
    return summed(file, CRC32, 0, file.size)
