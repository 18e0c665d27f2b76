"""All that differs between POSIX systems and Windows. No other module asks which it runs on."""

import errno
import mmap
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .lazy import hashlib

if sys.platform == "win32":
    import _winapi
    import msvcrt
    import subprocess
else:
    import fcntl
    import resource

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def usable_cores() -> int:
    """Those that this process may run on."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def with_slashes(path: str) -> str:
    """A local path in the spelling that a URL has, so that both compare alike."""
    return path.replace(os.sep, "/")


def is_out_of_room(error: OSError) -> bool:
    """Whether a full disk, a quota or a limit on a file's size caused it."""
    return error.errno in _NO_ROOM


def reserve(descriptor: int, size: int) -> None:
    """A full disk then shows at once, and writes are a third faster. Not every system can."""
    if sys.platform == "linux":
        try:
            os.posix_fallocate(descriptor, 0, size)
        except OSError as error:
            if is_out_of_room(error):
                raise


def fresh_pages(size: int, wants_huge: bool) -> memoryview:
    """Bytes of this process's own that start on a page."""
    if sys.platform == "win32":
        return memoryview(mmap.mmap(-1, size))
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if sys.platform == "linux" and wants_huge:
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)


if sys.platform != "win32":
    PYTHON_OF_A_VENV = "bin/python"

    def open_to_read(path: str) -> int:
        """A descriptor for `read_at`."""
        return os.open(path, os.O_RDONLY)

    def open_to_write(path: str) -> int:
        """A descriptor for `write_at`. The file is made if need be, and is not emptied."""
        return os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)

    def read_at(descriptor: int, offset: int, out: memoryview) -> int:
        """From any thread. Gives the number of bytes read, which may be fewer."""
        return os.preadv(descriptor, [out], offset)

    def write_at(descriptor: int, offset: int, data: memoryview) -> int:
        """From the one thread that has this descriptor. Gives the number of bytes written."""
        return os.pwrite(descriptor, data, offset)

    def sync(path: str) -> None:
        """Wait until a file, or a folder's list of names, is on the disk."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def lock_folder(folder: str) -> int | None:
        """A descriptor that holds the lock until it is closed; None if another has it."""
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        except OSError:
            pass  # some file systems have no locks at all
        return descriptor

    def still_locks(descriptor: int, folder: str) -> bool:
        """A lock may be won on a folder that has just been removed."""
        with suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(descriptor), os.stat(folder))
        return False

    def child_settings(leads_group: bool, inherit: Sequence[int]) -> dict[str, Any]:
        """For `subprocess.Popen`. `inherit` are descriptors of locks."""
        return {"start_new_session": leads_group, "pass_fds": inherit}

    def kill_group(leader: int) -> None:
        """End a process that leads a group, and all that it has started."""
        os.killpg(leader, signal.SIGKILL)

    def limit_memory(size: int) -> None:
        """The soft limit alone, which a framework's runner lifts again."""
        with suppress(OSError, ValueError):
            _, hard = resource.getrlimit(resource.RLIMIT_DATA)
            resource.setrlimit(resource.RLIMIT_DATA, (size, hard))

    def stop_signals() -> list[signal.Signals]:
        """Those that ask this process to stop. Under `nohup`, a hang-up does not."""
        is_detached = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        return [signal.SIGINT, signal.SIGTERM, *([] if is_detached else [signal.SIGHUP])]

else:
    PYTHON_OF_A_VENV = "Scripts/python.exe"
    _seeking = threading.Lock()

    def open_to_read(path: str) -> int:
        """A descriptor for `read_at`."""
        return os.open(path, os.O_RDONLY | os.O_BINARY)

    def open_to_write(path: str) -> int:
        """A descriptor for `write_at`. The file is made if need be, and is not emptied."""
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_BINARY, 0o666)

    def read_at(descriptor: int, offset: int, out: memoryview) -> int:
        """Threads take turns here. The kernel's own reads do not have to."""
        with _seeking:
            os.lseek(descriptor, offset, os.SEEK_SET)
            data = os.read(descriptor, min(len(out), 1 << 24))
        out[: len(data)] = data
        return len(data)

    def write_at(descriptor: int, offset: int, data: memoryview) -> int:
        """From the one thread that has this descriptor. Gives the number of bytes written."""
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.write(descriptor, data)

    def sync(path: str) -> None:
        """Wait until a file is on the disk. A folder cannot be opened for that."""
        if not os.path.isdir(path):
            with open(path, "r+b") as file:
                os.fsync(file.fileno())

    def lock_folder(folder: str) -> int | None:
        """A folder cannot be locked, so a pipe named after it stands in. It leaves no litter."""
        os.stat(folder)
        name = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(folder)))).hexdigest()
        mode = _winapi.PIPE_ACCESS_INBOUND | _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
        try:
            pipe = _winapi.CreateNamedPipe(rf"\\.\pipe\weightferry-{name}", mode, 0, 1, 0, 0, 0, 0)
        except OSError:
            return None
        return msvcrt.open_osfhandle(pipe, os.O_RDONLY | os.O_NOINHERIT)

    def still_locks(descriptor: int, folder: str) -> bool:
        """The lock is on the folder's name, so it does."""
        return True

    def child_settings(leads_group: bool, inherit: Sequence[int]) -> dict[str, Any]:
        """For `subprocess.Popen`. Locks are not handed on."""
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP if leads_group else 0}

    def kill_group(leader: int) -> None:
        """End a process, and all that it has started."""
        with suppress(OSError):
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
        os.kill(leader, signal.SIGTERM)

    def limit_memory(size: int) -> None:
        """Windows has no such limit for a process to set on itself."""

    def stop_signals() -> list[signal.Signals]:
        """Those that ask this process to stop."""
        return [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
