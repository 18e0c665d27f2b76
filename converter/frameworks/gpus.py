"""The machine's CUDA GPUs. One check at a time holds each, across all of a user's processes."""

import csv
import logging
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ..storage.locks import locked
from .environments import cache_folder

VISIBLE = "CUDA_VISIBLE_DEVICES"
_FIELDS = "index,uuid,name,memory.free,compute_cap,driver_version"


class Gpu(NamedTuple):
    """What nvidia-smi says of a GPU. Where it says nothing, only `id` is known."""

    id: str  # as CUDA_VISIBLE_DEVICES names it
    uuid: str = ""
    name: str = ""
    free: int | None = None  # bytes
    capability: float | None = None
    driver: int | None = None  # the major version


def _gpu(index: str, uuid: str, name: str, mebibytes: str, capability: str, driver: str) -> Gpu:
    """nvidia-smi prints [N/A] for what it cannot tell."""
    major = driver.partition(".")[0]
    return Gpu(
        index,
        uuid,
        name,
        int(mebibytes) << 20 if mebibytes.isdecimal() else None,
        float(capability) if capability.replace(".", "", 1).isdecimal() else None,
        int(major) if major.isdecimal() else None,
    )


def _listed() -> list[Gpu]:
    command = ["nvidia-smi", f"--query-gpu={_FIELDS}", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.run(command, capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = csv.reader(lines.splitlines(), skipinitialspace=True)
    return [_gpu(*row) for row in rows if len(row) == len(Gpu._fields)]


def visible_gpus() -> list[Gpu]:
    """Those that this process may use, in the order that `cuda:N` counts them."""
    listed = _listed()
    if (visible := os.environ.get(VISIBLE)) is None:
        return listed
    found = []
    for id in (entry.strip() for entry in visible.split(",")):
        if id in ("", "-1"):  # CUDA reads no further
            break
        gpu = next((one for one in listed if one.id == id or one.uuid.startswith(id)), Gpu(id))
        found.append(gpu._replace(id=id))
    return found


def variables_for(gpu: Gpu) -> dict[str, str]:
    """What makes a child see this GPU alone. CUDA's own order need not be nvidia-smi's."""
    return {VISIBLE: gpu.id if VISIBLE in os.environ else gpu.uuid or gpu.id}


@contextmanager
def one_of(gpus: Sequence[Gpu]) -> Iterator[Gpu]:
    """Hold the first of these that no other check holds. It waits for one."""
    has_waited = False
    while True:
        for gpu in gpus:
            name = gpu.uuid or f"{socket.gethostname()}-{gpu.id}".replace("/", "-")
            folder = cache_folder("gpus", name)
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)
            with locked(folder) as lock:
                if lock is not None or not os.access(folder, os.R_OK):  # then nobody can lock it
                    # Its free memory is known only now that the last check has left it.
                    yield next((fresh for fresh in visible_gpus() if fresh.id == gpu.id), gpu)
                    return
        if not has_waited:
            logging.getLogger("weightferry").info("Waiting for a GPU that another check holds.")
            has_waited = True
        time.sleep(0.1)
