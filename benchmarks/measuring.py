"""Whole processes, timed side by side."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

WEIGHTFERRY = str(Path(sys.executable).with_name("weightferry"))


class Measure(NamedTuple):
    seconds: float  # the median
    spread: tuple[float, float]
    megabytes: float  # peak resident memory

    def __str__(self) -> str:
        return (
            f"{self.seconds:.3f} s ({self.spread[0]:.3f} to {self.spread[1]:.3f}) | "
            f"{self.megabytes:.0f} MB"
        )


def once(command: Sequence[object], exit_code: int = 0) -> tuple[float, float]:
    """A child starts from its parent's resident size, so the caller must stay small."""
    started = time.perf_counter()
    errors = None if exit_code == 0 else subprocess.DEVNULL
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != exit_code:
        raise SystemExit(f"exit code {process.returncode} from {command}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def side_by_side(
    commands: Mapping[str, Sequence[object]], out: Path, rounds: int
) -> dict[str, Measure]:
    """Takes turns, so that drift hits all alike. The first round only warms the cache."""
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir()
            runs[name].append(once(command))
    shutil.rmtree(out)
    measures = {}
    for name, (_, *timed) in runs.items():
        seconds = [run[0] for run in timed]
        measures[name] = Measure(
            statistics.median(seconds), (min(seconds), max(seconds)), max(run[1] for run in timed)
        )
    return measures
