"""Cost at 10,000 and 100,000 tensors, and the cost of refusing a file that is past a limit."""

from __future__ import annotations

import gzip
import struct
import sys
import tempfile
from pathlib import Path

from measuring import WEIGHTFERRY, once

MAKE = """
import sys, numpy, converter
tensors = {}
for number in range(int(sys.argv[1]) // 2):
    tensors[f"layers.{number}.weight"] = numpy.full((4, 3), number, "f4")
    tensors[f"layers.{number}.bias"] = numpy.full(4, number, "f4")
converter.save(tensors, f"{sys.argv[2]}.safetensors")
converter.convert(f"{sys.argv[2]}.safetensors", sys.argv[2], sys.argv[3])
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

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    print(
        "| source, converted to Paddle | 10,000 tensors | 100,000 tensors | ratio | peak memory |\n"
        "|---|---|---|---|---|"
    )
    for format in ("torch", "safetensors", "paddle", "oneflow", "tensorflow", "keras", "mindspore"):
        runs = []
        for count in (10_000, 100_000):
            source = folder / f"{format}-{count}"
            once([sys.executable, "-c", MAKE, count, source, format])
            command = [WEIGHTFERRY, "convert", source, folder / "out.pdparams", "--force"]
            runs.append(min(once(command) for _ in range(2 if count == 10_000 else 1)))
        (small, _), (large, memory) = runs
        print(
            f"| {format} | {small:.2f} s | {large:.1f} s | {large / small:.1f} | {memory:.0f} MB |",
            flush=True,
        )
    print("\n| refused | time | peak memory |\n|---|---|---|")
    for about, make in BOMBS.items():
        (folder / "bomb").write_bytes(make())
        seconds, memory = once([WEIGHTFERRY, "inspect", folder / "bomb"], exit_code=2)
        print(f"| {about} | {seconds:.2f} s | {memory:.0f} MB |")
