"""Ports by data flow between other people's models: `ports.py [PART ...]`.

The parts are `size`, `depth`, `survey` and `scrambling`.

Needs `weightferry envs install all`. Each output is loaded by its own framework, and its model's
outputs are compared with the source's.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from measuring import WEIGHTFERRY
from support.library_pairs import FIFTH, FIRST, FOURTH, SECOND, THIRD, Bench, Pair, both, scrambled

from converter.frameworks import processes

SETS = {"first": FIRST, "second": SECOND, "third": THIRD, "fourth": FOURTH, "fifth": FIFTH}
LARGE = [
    both("Bert_base", "transformers", "paddlenlp", "tokens"),
    both("Bert_base", "transformers", "tf", "tokens"),
    both("resnet50", "torchvision", "paddle"),
    both("resnet50", "timm", "flowvision"),
]
DEEP = [
    both(f"Bert_{depth}", "transformers", "paddlenlp", "tokens") for depth in (6, 12, 24, 48, 96)
]


def survey(folder: Path) -> None:
    _count(folder, SETS)


def scrambling(folder: Path) -> None:
    """The survey again, with the targets' modules renamed and reordered."""
    _count(folder, {title: scrambled(pairs) for title, pairs in SETS.items()})


def _count(folder: Path, sets: dict[str, list[Pair]]) -> None:
    bench = Bench(folder, [pair for pairs in sets.values() for pair in pairs])
    for title, pairs in sets.items():
        outcomes = bench.outcomes(pairs)
        for pair, outcome in outcomes.items():
            cause = "" if outcome.verdict == "right" else outcome.message.splitlines()[0]
            print(f"{outcome.verdict:12} {outcome.seconds:4.0f} s  {pair}  {cause}", flush=True)
        print(f"{title}: {dict(Counter(own.verdict for own in outcomes.values()))}", flush=True)


def _megabytes_below(pid: str) -> float:
    """The resident memory of all the descendants of a process."""
    total = 0.0
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in listing.read_text().split():
                pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
                total += pages * 4096 / 1e6 + _megabytes_below(child)
    return total


def _watched(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that it takes, and the peak megabytes of all the processes that it starts."""
    started, peak = time.perf_counter(), 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not running.done():
            with suppress(OSError):
                peak = max(peak, _megabytes_below("self"))
            time.sleep(0.02)
        running.result()
    return time.perf_counter() - started, peak


def size(folder: Path) -> None:
    """The whole command, beside each model built, loaded and run once by itself."""
    processes.close_all()
    print("| pair | time | memory | the two models by themselves | their weights | |")
    bench = Bench(folder, LARGE)
    for pair in LARGE:
        flags = [f"--{name.replace('_', '-')}={own}" for name, own in bench.flags(pair).items()]
        command = [WEIGHTFERRY, "convert", bench.source(pair), bench.output(pair), *flags]
        seconds, peak = _watched(partial(subprocess.run, command, check=True, capture_output=True))
        files = (pair.source, bench.source(pair)), (pair.target, bench.output(pair))
        alone = sum(_watched(partial(bench.run, [(*own, pair.inputs)]))[1] for own in files)
        weights = sum(Path(path).stat().st_size for _, path in files) / 1e6
        verdict = "right" if bench.agree([pair])[0] else "wrong"
        megabytes = " | ".join(f"{own:.0f} MB" for own in (peak, alone, weights))
        print(f"| {pair} | {seconds:.0f} s | {megabytes} | {verdict} |", flush=True)


def depth(folder: Path) -> None:
    """With both frameworks started already."""
    bench = Bench(folder, DEEP)
    bench.convert(DEEP[0])
    for pair, outcome in bench.outcomes(DEEP).items():
        print(f"{outcome.verdict:12} {outcome.seconds:5.1f} s  {pair}")


for part in (size, depth, survey, scrambling):
    if part.__name__ in (sys.argv[1:] or [part.__name__]):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
