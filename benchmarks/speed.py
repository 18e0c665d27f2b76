"""A 2 GB Llama beside cp and ztensor: casts, fsync, a cold cache; then memory at 20 GB.

Needs `weightferry envs install torch`, `pip install ztensor`, and with --huge 45 GB of disk.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import WEIGHTFERRY, chill, emptied, once, show, side_by_side, warm

from converter.frameworks import environments

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--huge", action="store_true", help="measure the memory for 20 GB instead")
arguments = parser.parse_args()
MAKE = [environments.find("torch").python, Path(__file__).with_name("models.py")]
ZTENSOR = "import sys, ztensor; ztensor.convert(*sys.argv[1:])"

with tempfile.TemporaryDirectory() as folder:
    source, out = Path(folder, "llama.pt"), Path(folder, "out")

    def convert(name: str, *flags: str) -> list[object]:
        return [WEIGHTFERRY, "convert", source, out / name, *flags]

    once([*MAKE, "llama", 20, "bfloat16", source])
    os.sync()
    plain = {"`cp`": ["cp", source, out / "copy"], "to safetensors": convert("a.safetensors")}
    if arguments.huge:
        emptied(out)
        print(f"2 GB to Paddle: {once(convert('a.pdparams'))[1]:.0f} MB")
        shards = Path(folder, "shards")
        for n in range(1, 11):
            once(
                [
                    WEIGHTFERRY,
                    "convert",
                    source,
                    shards / f"m-{n:05}-of-00010.safetensors",
                    f"--add-prefix={n}.",
                ]
            )
        source = shards
        emptied(out)
        flags = ("--mapping=none", "--transpose=*proj.weight", "--transpose=*lm_head.weight")
        print(f"20 GB to Paddle: {once(convert('a.pdparams', *flags))[1]:.0f} MB", flush=True)
        emptied(shards)
        emptied(out)
        once([*MAKE, "one_layer", 35_360, "float32", source := Path(folder, "one.pt")])
        print(
            "one tensor of 5 GB, transposed: {:.0f} s, {:.0f} MB".format(
                *once(convert("a.pdparams"))
            )
        )
        raise SystemExit
    commands = {
        **plain,
        "ztensor, to its own format": [sys.executable, "-c", ZTENSOR, source, out / "a.zt"],
        "to Paddle, transposed": convert("a.pdparams"),
        "to safetensors, cast to float16": convert("a.safetensors", "--dtype=float16"),
        "to Paddle, transposed and cast": convert("a.pdparams", "--dtype=float16"),
        "planning alone (`--dry-run`)": convert("a.pdparams", "--dry-run"),
    }
    show("warm cache", side_by_side(commands, arguments.rounds, partial(warm, source, out)))
    show(
        "cold cache",
        side_by_side(
            {**plain, "to Paddle, transposed": convert("a.pdparams")},
            2,
            partial(chill, source, out),
        ),
    )
    durable = {
        "`cp`, then `sync`": ["sh", "-c", 'cp "$0" "$1" && sync "$1"', source, out / "copy"],
        "to safetensors, `--fsync`": convert("a.safetensors", "--fsync"),
    }
    show("on the disk", side_by_side(durable, 2, partial(warm, source, out)))
