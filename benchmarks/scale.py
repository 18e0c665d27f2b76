"""Cost at 10,000 and 100,000 tensors, and the cost of refusing a file that is past a limit."""

from __future__ import annotations

import argparse
import gzip
import struct
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import WEIGHTFERRY, emptied, once, side_by_side

HERE = Path(__file__).parent
SOURCES = (
    "safetensors",
    "torch",
    "paddle",
    "oneflow",
    "experts",
    "tensorflow",
    "keras",
    "mindspore",
)
# It checks nothing, and knows beforehand that every matrix is to be transposed.
SCRIPT = """
import pickle, sys, safetensors.numpy
arrays = {name: own.T.copy() for name, own in safetensors.numpy.load_file(sys.argv[1]).items()}
pickle.dump(arrays, open(sys.argv[2], "wb"), 4)
"""


def safetensors_with(count: int) -> bytes:
    entry = b'"%d":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},'
    header = bytearray(b"{")
    for number in range(count):
        header += entry % number
    return struct.pack("<Q", len(header)) + header[:-1] + b"}"


BOMBS = {
    "a list nested 100,000 deep": lambda: b"\x80\x02" + b"]" * 100_000 + b"a" * 99_999 + b".",
    "a pickle that doubles itself 60 times": lambda: (
        b"\x80\x02]q\x00" + b"h\x00h\x00\x86q\x00" * 60 + b"."
    ),
    "a pickled list of 10 million values": lambda: (
        b"\x80\x02]" + (b"(" + b"N" * 1000 + b"e") * 10_000 + b"."
    ),
    "a header of 4 GB": lambda: struct.pack("<Q", (1 << 32) - 1) + b"{}",
    "10 GB of gzipped zeros": lambda: gzip.compress(bytes(1 << 24)) * 600,
    "600,000 tensors": lambda: safetensors_with(600_000),
}


def many_tensors(folder: Path, other: str | None) -> None:
    """`other` is another release's command. It runs on the first four sources."""
    print("| source, to Paddle | 10,000 | 100,000 | peak memory | the other | its memory | ratio |")
    print("|---|---|---|---|---|---|---|")
    out = folder / "out"
    for place, kind in enumerate(SOURCES):
        sources = [folder / f"{kind}-{count}" for count in (10_000, 100_000)]
        for source in sources:
            once([sys.executable, HERE / "many_tensors.py", *source.name.split("-"), source])
        commands = {
            "small": [WEIGHTFERRY, "convert", sources[0], out / "a.pdparams"],
            "large": [WEIGHTFERRY, "convert", sources[1], out / "a.pdparams"],
        }
        if other and place < 4:
            commands["other"] = [other, *commands["large"][1:]]
        if kind == "safetensors":
            commands["script"] = [sys.executable, "-c", SCRIPT, sources[1], out / "a.pdparams"]
        found = side_by_side(commands, 2, partial(emptied, out))
        ours, theirs = found["large"], found.get("other")
        cells = [kind, f"{found['small'].best:.2f} s", f"{ours.best:.2f} s"]
        cells += [f"{ours.megabytes:.0f} MB", "", "", ""]
        if theirs:
            ratio = f"{theirs.best / ours.best:.1f}"
            cells[-3:] = [f"{theirs.best:.1f} s", f"{theirs.megabytes:.0f} MB", ratio]
        print(f"| {' | '.join(cells)} |", flush=True)
        if script := found.get("script"):
            print(f"| a hand script | | {script.best:.2f} s | {script.megabytes:.0f} MB | | | |")


def refusals(folder: Path) -> None:
    print("\n| refused | time | peak memory |\n|---|---|---|")
    for about, make in BOMBS.items():
        (folder / "bomb").write_bytes(make())
        seconds, memory = once([WEIGHTFERRY, "inspect", folder / "bomb"], exit_code=2)
        print(f"| {about} | {seconds:.2f} s | {memory:.0f} MB |")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--beside", metavar="COMMAND", help="another release's `weightferry`")
with tempfile.TemporaryDirectory() as name:
    many_tensors(Path(name), parser.parse_args().beside)
    refusals(Path(name))
