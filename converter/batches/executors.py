"""Where tasks run: on this machine's workers, or on a Ray cluster."""

import logging
import os
import queue
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from ..common.errors import ConverterError, UsageError, WorkerError
from ..common.lazy import optional
from ..common.report import Report
from ..frameworks.gpus import VISIBLE, variables_for, visible_gpus
from ..options import Options
from .tasks import Task, perform, report_of
from .worker import Worker

Results: TypeAlias = Iterator[tuple[int, Report | ConverterError]]  # by the task's number
_RETRIES = 3


def gpus() -> list[str]:
    """The CUDA devices that workers may share out, as CUDA_VISIBLE_DEVICES names them."""
    return [variables_for(gpu)[VISIBLE] for gpu in visible_gpus()]


def _runs_models(task: Task) -> bool:
    """Whether it could use a GPU."""
    options = Options.of(task["options"])
    is_checked = options.asks_for_a_check and options.level not in ("weights", "load")
    return bool(is_checked or options.target_model) and options.device != "cpu"


def _names_a_gpu(task: Task) -> bool:
    return ":" in task["options"].get("device", "")


def run_locally(
    tasks: Sequence[Task],
    jobs: int,
    progress: Callable[[int, int, int], None],
    scratch: str,
    inherit: Sequence[int],
) -> Results:
    """Each task's result as it ends, from `jobs` workers. `inherit` are descriptors of locks."""
    # A worker keeps to one GPU, where its runners stay warm. Checks there wait for one another.
    shares_out = any(map(_runs_models, tasks)) and not any(map(_names_a_gpu, tasks))
    devices = gpus() if shares_out else []
    workers = [
        Worker(
            0,
            {
                "TMPDIR": scratch,
                **({VISIBLE: devices[n % len(devices)]} if devices else {}),
            },
            inherit=inherit,
        )
        for n in range(min(jobs, len(tasks)))
    ]
    waiting = iter(list(enumerate(tasks)))
    results: queue.SimpleQueue[tuple[int, Report | ConverterError]] = queue.SimpleQueue()
    stopping = threading.Event()

    def attempt(worker: Worker, number: int, task: Task) -> Report | ConverterError:
        try:
            return worker.do(task, partial(progress, number))
        except ConverterError as error:
            return error
        except (OSError, ValueError) as error:
            return WorkerError(f"The worker process does not run: {error}.")

    def work(worker: Worker) -> None:
        with worker:
            for number, task in waiting:
                if stopping.is_set():
                    return
                result = attempt(worker, number, task)
                if isinstance(result, WorkerError) and not stopping.is_set():
                    result = attempt(worker, number, task)  # it may not have been this item's fault
                results.put((number, result))

    threads = [threading.Thread(target=work, args=(worker,), daemon=True) for worker in workers]
    try:
        for thread in threads:
            thread.start()
        for _ in tasks:
            yield results.get()
    finally:
        stopping.set()
        for worker, thread in zip(workers, threads):
            while thread.is_alive():
                worker.kill()
                thread.join(0.05)


def run_on_ray(tasks: Sequence[Task], jobs: int | None, address: str) -> Results:
    """Every node needs weightferry, and must see the same paths or URLs."""
    if any(map(_names_a_gpu, tasks)):
        raise UsageError("Ray picks each task's GPU.", "Write --device cuda, with no number.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = optional("ray", "--ray", "ray")
    is_ours = not ray.is_initialized()
    if is_ours:
        _connect(ray, address)
    running: dict[Any, int] = {}
    try:
        # max_calls=0 keeps a GPU task's process, and with it the frameworks that it has started.
        remote = ray.remote(max_retries=_RETRIES, max_calls=0)(perform)
        has_gpus = ray.cluster_resources().get("GPU", 0) > 0
        waiting = list(enumerate(tasks))[::-1]
        while waiting or running:
            while waiting and len(running) < (jobs or 2000):
                number, task = waiting.pop()
                wants_gpu = has_gpus and _runs_models(task)
                running[remote.options(num_gpus=int(wants_gpu)).remote(task)] = number
            for done in ray.wait(list(running), timeout=1)[0]:
                result: Report | ConverterError
                try:
                    result = report_of(ray.get(done))
                except ConverterError as error:
                    result = error
                except ray.exceptions.RayError as error:
                    cause = str(error).strip().splitlines()[-1]
                    result = WorkerError(
                        f"Ray could not run it: {cause:.300}",
                        "Every node needs weightferry installed.",
                    )
                yield running.pop(done), result
    finally:
        for unfinished in running:
            ray.cancel(unfinished, force=True)
        if is_ours:
            ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    """Join a cluster, or fail at once with the cause."""

    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if host and port.isdecimal():  # Ray itself would try for many minutes
            is_own = host in ("localhost", "127.0.0.1") and "://" not in address
            # Ray takes a loopback name for this node's address.
            meant = ray.util.get_node_ip_address() if is_own else host.strip("[]")
            socket.create_connection((meant, int(port)), timeout=10).close()
        elif address not in ("auto", "local"):
            raise ValueError("it is not HOST:PORT, ray://HOST:PORT, auto or local")
        local_settings = {"include_dashboard": False} if address == "local" else {}
        ray.init(
            address=address, logging_level=logging.ERROR, log_to_driver=False, **local_settings
        )
    except (OSError, ValueError, RuntimeError, OverflowError) as error:
        raise UsageError(
            f"--ray {address}: cannot connect: {getattr(error, 'strerror', None) or error}.",
            "Check that `ray status` answers there.",
        ) from None
