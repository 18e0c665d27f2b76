"""The inside of a worker: tasks come in and outcomes go out, a line of JSON each."""

import gc
import importlib
import json
import os
import queue
import threading
import time
from contextlib import suppress

from ..common import system
from ..common.lazy import RARE_COLLECTIONS
from .tasks import perform

_REPORT_EVERY = 0.1


def serve(memory: int) -> None:
    """Answer tasks until the parent goes. `memory` is a limit in bytes, or 0."""
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    reported = 0.0

    def listen() -> None:
        for line in requests:
            tasks.put(line)
        system.kill_group(os.getpid())  # the parent is gone, and nothing may go on writing

    def progress(done: int, total: int) -> None:
        nonlocal reported
        if time.monotonic() > reported + _REPORT_EVERY:
            reported = time.monotonic()
            print(json.dumps({"progress": [done, total]}), file=replies, flush=True)

    threading.Thread(target=listen, daemon=True).start()
    if memory:
        # OpenBLAS reserves memory for a thread on each core, which could use up the limit.
        if "OPENBLAS_NUM_THREADS" not in os.environ:
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
            importlib.import_module("numpy")
            del os.environ["OPENBLAS_NUM_THREADS"]  # the frameworks' processes keep their threads
        system.limit_memory(memory)
    importlib.import_module("converter.commands.convert")  # the first task need not wait for it

    gc.set_threshold(*RARE_COLLECTIONS)
    gc.freeze()

    with suppress(BrokenPipeError):
        while True:
            task = json.loads(tasks.get())
            reported = time.monotonic()
            reply = {"reply": perform(task, progress)}
            print(json.dumps(reply, default=str), file=replies, flush=True)
            gc.collect(1)  # or its temporary files would stay while the worker idles
    os._exit(0)
