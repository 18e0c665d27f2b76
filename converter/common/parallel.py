"""Runs tasks on a few threads. The kernel, checksums and file I/O all release the GIL."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from .lazy import futures
from .limits import THREADS
from .records import Item


def run_all(tasks: Iterable[Callable[[], object]]) -> None:
    """Raises the first error, or Ctrl-C, once every thread has put down its work."""
    pending, lock = iter(tasks), threading.Lock()
    errors: list[BaseException] = []
    finished = threading.Semaphore(0)

    def work() -> None:
        try:
            while not errors:
                with lock:
                    task = next(pending, None)
                if task is None:
                    return
                task()
        except BaseException as error:
            errors.append(error)
        finally:
            finished.release()

    threads = [threading.Thread(target=work, daemon=True) for _ in range(THREADS)]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            finished.acquire()  # an interrupted join() would mark a live thread as ended
    except BaseException as interruption:
        errors.insert(0, interruption)
    for thread in threads:
        if thread.ident is not None:
            thread.join()
    if errors:
        raise errors[0]


def in_background(action: Callable[[], Item]) -> futures.Future[Item]:
    """Start an action on a thread that the process does not wait for as it ends."""
    future: futures.Future[Item] = futures.Future()

    def act() -> None:
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=act, daemon=True).start()
    return future


def interleaved(groups: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """By turns from as many groups as there are threads, so that each tends to have its own."""
    waiting = iter(groups)
    active = deque(islice(waiting, THREADS))
    while active:
        group = active.popleft()
        if (item := next(group, None)) is None:
            active.extend(islice(waiting, 1))
        else:
            active.append(group)
            yield item
