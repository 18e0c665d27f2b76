"""Every pair of formats, on a Llama-shaped and a ResNet-shaped model, beside cp and a hand script.

Needs `weightferry envs install all`, 8 GB of disk, and about 20 minutes.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import WEIGHTFERRY, Measure, emptied, once, side_by_side, warm

from converter.frameworks import environments

HERE = Path(__file__).parent
FILES = {
    "torch": "m.pt", "safetensors": "m.safetensors", "oneflow": "m", "paddle": "m.pdparams",
    "mindspore": "m.ckpt", "tensorflow": "m.ckpt", "keras": "m.h5",
}  # fmt: skip
FRAMEWORKS = {"safetensors": "torch", "keras": "tensorflow"}
CHANNELS_LAST = ("tensorflow", "keras")
MODELS = {"llama": "8", "resnet": "64"}
# The registry has no Llama for MindSpore or TensorFlow 2, so there its layers' kinds are stated.
KINDS = [
    "--kind=*embed_tokens=embedding",
    "--kind=*_proj=linear",
    "--kind=lm_head=linear",
    "--kind=*norm=rms_norm",
]


def convert(model: str, source: Path, out: Path, to: str) -> list[object]:
    return [
        WEIGHTFERRY,
        "convert",
        source,
        out / FILES[to],
        "--to",
        to,
        *(KINDS if model == "llama" else []),
    ]


def hand_halves(format: str, source: Path, out: Path, rounds: int) -> dict[str, float]:
    interpreter, runs = environments.find(FRAMEWORKS.get(format, format)), []
    for _ in range(rounds):
        warm(source.parent, out)
        argv = [
            interpreter.python,
            HERE / "hand_script.py",
            format,
            source,
            out / "m",
            *["turn"] * (format == "torch"),
        ]
        done = subprocess.run(
            argv, env=interpreter.variables(), capture_output=True, text=True, check=True
        )
        runs.append(json.loads(done.stdout.rpartition("RESULT")[2]))
    return {part: min(run[part] for run in runs) for part in runs[0]}


def hand_seconds(
    halves: dict[str, dict[str, float]], source: str, target: str, start: float
) -> float:
    total = (
        start
        + halves[source]["import"]
        + halves[source]["load"]
        + halves[target]["import"]
        + halves[target]["save"]
    )
    turned = [format in ("paddle", *CHANNELS_LAST) for format in (source, target)]
    total += halves["torch"]["matrices"] * (turned[0] != turned[1])
    return total + halves["torch"]["filters"] * (
        (source in CHANNELS_LAST) != (target in CHANNELS_LAST)
    )


def matrix(title: str, cell: dict[tuple[str, str], str]) -> None:
    print(f"\n| {title} | {' | '.join(FILES)} |\n|{'---|' * (len(FILES) + 1)}")
    for source in FILES:
        print(
            f"| {source} | {' | '.join(cell.get((source, target), '') for target in FILES)} |",
            flush=True,
        )


def measure(model: str, folder: Path, rounds: int) -> None:
    original, held, out = folder / "original.pt", folder / "source", folder / "out"
    once(
        [
            environments.find("torch").python,
            HERE / "models.py",
            model,
            MODELS[model],
            "float32",
            original,
        ]
    )
    times: dict[tuple[str, str], Measure] = {}
    copies, halves = {}, {}
    for source in FILES:
        emptied(held)
        once(convert(model, original, held, source))
        os.sync()
        commands = {
            to: convert(model, held / FILES[source], out, to) for to in FILES if to != source
        }
        found = side_by_side(
            {"cp": ["cp", "-r", held, out / "copy"], **commands}, rounds, partial(warm, held, out)
        )
        copies[source] = found.pop("cp").best
        times.update({(source, to): own for to, own in found.items()})
    for source in FILES:  # afterwards, since the frameworks leave the machine's memory slow
        emptied(held)
        once(convert(model, original, held, source))
        halves[source] = hand_halves(
            source, held / FILES[source], out, 1 if model == "llama" else 3
        )
    start, copy = (
        min(once([sys.executable, "-c", "import numpy"])[0] for _ in range(5)),
        sorted(copies.values())[3],
    )
    print(
        f"\n{model}: {original.stat().st_size / 1e6:,.0f} MB; cp takes {copy:.3f} s "
        f"({min(copies.values()):.3f} to {max(copies.values()):.3f})"
    )
    print(
        f"peak memory: {min(t.megabytes for t in times.values()):.0f} to "
        f"{max(t.megabytes for t in times.values()):.0f} MB"
    )
    print(
        "hand script:",
        {format: {part: round(s, 2) for part, s in own.items()} for format, own in halves.items()},
    )
    own = {
        route: f"{t.best / copy:.2f}" if model == "llama" else f"{t.best:.2f} s"
        for route, t in times.items()
    }
    matrix(
        "from \\ to",
        {
            route: f"{own[route]} ({hand_seconds(halves, *route, start) / t.best:.1f})"
            for route, t in times.items()
        },
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=2)
parser.add_argument("models", nargs="*", default=list(MODELS))
arguments = parser.parse_args()
for name in arguments.models:
    with tempfile.TemporaryDirectory() as scratch:
        measure(name, Path(scratch), arguments.rounds * (1 if name == "llama" else 3))
