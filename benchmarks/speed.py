"""A 2 GB Llama-shaped checkpoint through cp, a hand script and weightferry. Needs 8 GB of disk."""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path

from measuring import WEIGHTFERRY, once, side_by_side

from converter.verify import environments

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=5)
rounds = parser.parse_args().rounds
python = environments.find("torch").python
script = [python, Path(__file__).with_name("with_torch.py")]

with tempfile.TemporaryDirectory() as folder:
    source, out, kept = (Path(folder, name) for name in ("llama.pt", "out", "llama.pdparams"))
    for dtype in ("bfloat16", "float32"):
        once([*script, "make", source, dtype])
        once([WEIGHTFERRY, "convert", source, kept, "--force"])
        os.sync()
        measures = side_by_side(
            {
                "`cp`": ["cp", source, out / "copy"],
                "to safetensors: weightferry": [
                    WEIGHTFERRY,
                    "convert",
                    source,
                    out / "a.safetensors",
                ],
                "to Paddle: weightferry": [WEIGHTFERRY, "convert", source, out / "a.pdparams"],
                "`verify --level weights` of that": [
                    WEIGHTFERRY,
                    "verify",
                    source,
                    kept,
                    "--level",
                    "weights",
                ],
                "to safetensors: hand script": [*script, "to_safetensors", source, out / "a"],
                "to Paddle: hand script": [*script, "to_paddle", source, out / "a"],
            },
            out,
            rounds,
        )
        print(
            f"\n| {dtype}, {source.stat().st_size / 1e9:.2f} GB | time | peak memory | x `cp` |\n"
            "|---|---|---|---|"
        )
        for name, measure in measures.items():
            print(
                f"| {name} | {measure} | {measure.seconds / measures['`cp`'].seconds:.2f} |",
                flush=True,
            )

    measures = side_by_side(
        {
            "`import torch`": [python, "-c", "import torch"],
            "`weightferry --help`": [WEIGHTFERRY, "--help"],
            "`weightferry inspect`": [WEIGHTFERRY, "inspect", source],
        },
        out,
        2 * rounds,
    )
    print("\n| start | time | peak memory | share of the import |\n|---|---|---|---|")
    for name, measure in measures.items():
        print(
            f"| {name} | {measure} | {measure.seconds / measures['`import torch`'].seconds:.3f} |"
        )
