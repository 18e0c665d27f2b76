"""`--stream` from a hub on loopback with limited bandwidth, beside the download alone.

It needs torch, 8 GB of disk, and `PYTHONPATH=tests`.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from measuring import WEIGHTFERRY, emptied, once, show, side_by_side, warm
from support.hub_server import serving

from converter.frameworks import environments

HERE = Path(__file__).parent
DOWNLOAD = "import huggingface_hub; huggingface_hub.snapshot_download('us/m')"


def room_taken(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += 512 * os.lstat(os.path.join(parent, name)).st_blocks
    return total


def peak_room(command: list[object], folder: Path) -> int:
    """Of the output, the hub's cache and the temporary files together, looked at every 5 ms."""
    running, peak = threading.Thread(target=once, args=(command,)), 0
    running.start()
    while running.is_alive():
        peak = max(peak, room_taken(folder))
        running.join(0.005)
    return peak


def measure(scratch: Path, rates: list[int], rounds: int) -> None:
    served, work, whole = scratch / "served", scratch / "work", scratch / "whole.pt"
    once([environments.find("torch").python, HERE / "models.py", "llama", 22, "bfloat16", whole])
    once(
        [
            WEIGHTFERRY,
            "convert",
            whole,
            f"{served}/",
            "--to=hf",
            "--set=heads=32",
            "--accept=invented-config",
            "--max-shard-size=300MB",
        ]
    )
    whole.unlink()
    convert = [WEIGHTFERRY, "convert", "hf://us/m", f"{work}/out/", "--to=paddle"]
    commands = {
        "the download alone": [sys.executable, "-c", DOWNLOAD],
        "with `--stream`": [*convert, "--stream"],
        "without it": convert,
    }
    with serving(served) as hub:
        variables = {**hub.variables(work / "home"), "TMPDIR": str(work)}
        os.environ.clear()
        os.environ.update(variables)
        for rate in rates:
            hub.bytes_a_second = rate * 1e6
            show(f"{rate} MB/s", side_by_side(commands, rounds, partial(warm, served, work)))
        shards = [file.stat().st_size for file in served.glob("*.safetensors")]
        print(f"\n{len(shards)} shards of up to {max(shards) / 1e6:.0f} MB")
        for name in list(commands)[1:]:
            emptied(work)
            peak, output = peak_room(commands[name], work), room_taken(work / "out")
            print(f"{name}: {peak / 1e6:,.0f} MB of disk, for an output of {output / 1e6:,.0f} MB")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rates", nargs="*", type=int, default=[100, 400], help="in MB a second")
parser.add_argument("--rounds", type=int, default=3)
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as name:
    measure(Path(name), arguments.rates, arguments.rounds)
