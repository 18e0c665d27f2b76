"""An output appears whole or not at all: it is built in a hidden folder, then moved into place."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from ..common import system
from ..common.errors import OutputError
from ..common.stamps import files_below, stamp_of
from ..formats.file_names import INDEXES
from ..storage.durability import sync_tree
from ..storage.locks import PARTIAL, exclusively, hidden_folder, sweep
from ..storage.output import Output
from ..storage.streaming import Progress, Streamer
from .destination import Destination
from .ownership import already_exists, refuse_sources

if TYPE_CHECKING:
    from ..storage.turns import Turns

_ABANDONED_AFTER = 3600  # seconds; a lock may not show on another machine


@contextmanager
def staged(
    destination: Destination,
    sources: Collection[str],
    total: int,
    progress: Progress | None = None,
    turns: Turns | None = None,
) -> Iterator[Output]:
    """Yield an output to lay out, and move it into place if the block ends with no error."""
    merges = destination.is_folder and os.path.isdir(destination.location)
    home = destination.location if merges else destination.parent
    created: list[str] = []
    try:
        with ExitStack() as stack:
            stack.callback(_remove_folders, created)
            _make_folders(home, created)
            if destination.sweeps:
                sweep(home, _ABANDONED_AFTER)
            hidden = turns.stage_in(home, destination.entry) if turns else hidden_folder(home)
            stage = stack.enter_context(hidden)
            if destination.is_folder:
                os.makedirs(os.path.join(stage, destination.entry), exist_ok=True)
            output = Output(stage, destination.name, Streamer(total, progress, turns).flush)
            yield output
            output.flush()
            if turns:  # moving it into place changes the stage
                turns.journal.remove()
            if destination.fsync:
                sync_tree(stage)
            with ExitStack() as turn:
                turn.enter_context(exclusively(home))
                if not merges and destination.is_folder and os.path.isdir(destination.location):
                    merges, home = True, destination.location  # another run has just made it
                    turn.enter_context(exclusively(home))
                made = os.path.join(stage, destination.entry) if merges else stage
                _publish(destination, made, home, stage, output.optional, sources)
            if destination.fsync:
                system.sync(home)
            created.clear()
    except OSError as error:
        remedy = "Check the path and its permissions."
        if system.is_out_of_room(error):
            remedy = f"It needs about {total:,} bytes of disk space. Free some, or write elsewhere."
        elif error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            remedy = "Another program is writing there at the same time. Wait for it."
        problem = f"{destination.path}: cannot write it: {error.strerror or error}."
        raise OutputError(problem, remedy) from None


def _make_folders(folder: str, created: list[str]) -> None:
    if not os.path.lexists(folder):
        _make_folders(os.path.dirname(folder), created)
        with suppress(FileExistsError):
            os.mkdir(folder)
            created.append(folder)


def _remove_folders(created: list[str]) -> None:
    for folder in reversed(created):
        with suppress(OSError):
            os.rmdir(folder)


def _publish(
    destination: Destination,
    made: str,
    home: str,
    stage: str,
    optional: set[str],
    sources: Collection[str],
) -> None:
    """Move the entries of `made` into `home`, and what they replace into `stage`."""
    names = [
        name
        for name in sorted(os.listdir(made), key=lambda name: name.endswith(INDEXES))
        if name not in optional or not os.path.lexists(os.path.join(home, name))
    ]
    moves = [(os.path.join(made, name), os.path.join(home, name)) for name in names]
    outdated = destination.outdated()
    old = {*destination.replaced(), *outdated, *(p for _, p in moves if os.path.lexists(p))}
    refuse_sources(destination.path, old, sources)
    destination.check_vacancy()
    for path in sorted(old):
        new = os.path.join(made, os.path.basename(path))
        if os.path.isdir(path) and os.path.isfile(new):
            raise OutputError(f"{path}: it exists, and is a folder.", "Move it away.")
        if not destination.rights.allow_instead(path, new):
            raise already_exists(path)
    required = [name for name in names if name not in optional]
    files = [
        home + file[len(made) :]
        for name in required
        for file in files_below(os.path.join(made, name))
    ]
    is_one_file = len(moves) == 1 and old <= {moves[0][1]} and os.path.isfile(moves[0][0])
    if not is_one_file:  # old indexes leave first and new ones come last, so no mixture opens
        leaving = sorted(old, key=lambda path: not path.endswith(INDEXES))
        moves[:0] = [(path, f"{stage}/{PARTIAL}{at}") for at, path in enumerate(leaving)]
    done = []
    try:
        for source, target in moves:
            done.append((target, source))
            os.replace(source, target)
    except BaseException:
        if not is_one_file:
            for source, target in reversed(done):
                if not os.path.lexists(target):
                    with suppress(OSError):
                        os.replace(source, target)
        raise
    destination.written = [os.path.join(home, name) for name in required]
    destination.writes = {file: stamp_of(file) for file in files}
    destination.removed = [n for n in map(os.path.basename, outdated) if n not in names]
