"""Whole processes, timed side by side."""

from __future__ import annotations

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

WEIGHTFERRY = str(Path(sys.executable).with_name("weightferry"))
Command = Sequence[object]


class Measure(NamedTuple):
    best: float
    median: float
    megabytes: float  # the peak resident memory of the largest process

    @classmethod
    def of(cls, runs: Sequence[tuple[float, float]]) -> Measure:
        seconds = [run[0] for run in runs]
        return cls(min(seconds), statistics.median(seconds), max(run[1] for run in runs))

    def __str__(self) -> str:
        return f"{self.best:.2f} s | {self.median:.2f} s | {self.megabytes:.0f} MB"


def once(command: Command, exit_code: int = 0) -> tuple[float, float]:
    """A child starts from its parent's resident size, so the caller must stay small."""
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != exit_code:
        raise SystemExit(f"exit code {process.returncode} from {command}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def emptied(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def warm(source: Path, out: Path) -> None:
    """Caches the source, and touches the memory that the output will take.

    A virtual machine may hand idle memory back to its host, which makes any copy four times slower.
    """
    emptied(out)
    once(["cp", "-r", source, out / "warm"])
    emptied(out)


def chill(source: Path, out: Path) -> None:
    warm(source, out)
    with open(source, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def side_by_side(
    commands: Mapping[str, Command], rounds: int, prepare: Callable[[], None]
) -> dict[str, Measure]:
    """Takes turns in a shuffled order, so that drift hits all alike."""
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for number in range(rounds):
        for name in random.Random(number).sample(list(commands), len(commands)):
            prepare()
            runs[name].append(once(commands[name]))
    return {name: Measure.of(own) for name, own in runs.items()}


def show(title: str, measures: Mapping[str, Measure]) -> None:
    """The last column compares best times with the first row's."""
    base, first = next(iter(measures.items()))
    print(f"\n| {title} | best | median | peak memory | x {base} |\n|---|---|---|---|---|")
    for name, measure in measures.items():
        print(f"| {name} | {measure} | {measure.best / first.best:.2f} |", flush=True)
