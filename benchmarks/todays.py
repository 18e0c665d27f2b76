"""Dequantising, merging LoRA and joining ZeRO's ranks, beside `cp` and each library's own route.

Needs `.ci/writers`, llama.cpp on the PATH, 16 GB of memory and 10 GB of disk.
"""

from __future__ import annotations

import argparse
import tempfile
from functools import partial
from pathlib import Path

from measuring import WEIGHTFERRY, Measure, emptied, once, side_by_side, warm

HERE = Path(__file__).parent
SCRIPTS = HERE.parent / "tests/integration/scripts"  # library_routes.py imports its writers
LIBRARY = [
    "env",
    f"PYTHONPATH={SCRIPTS}",
    HERE.parent / ".venv-writers/bin/python",
    HERE / "library_routes.py",
]
CASES = {
    "fp8": "FP8, blocks of 128x128",
    "compressed": "compressed-tensors, 4 bits",
    "nf4": "bitsandbytes, NF4, nested",
    "gptq": "GPTQ, 4 bits",
    "gptq-act-order": "GPTQ, 4 bits, groups in any order",
    "awq": "AWQ, 4 bits",
    "gguf": "GGUF, Q4_K_M",
    "lora": "LoRA of rank 16 on every linear layer",
    "zero2": "ZeRO 2, two ranks",
    "zero3": "ZeRO 3, two ranks",
}


def our_arguments(case: str, source: Path) -> list[object]:
    """The source and the flags. A GGUF file is made here, by llama.cpp's quantiser."""
    if case == "gguf":
        once([WEIGHTFERRY, "convert", source, plain := source.with_name("plain.gguf")])
        once(["llama-quantize", plain, f"{source}.gguf", "Q4_K_M"])
        return [f"{source}.gguf", "--dequantize", "--dtype=float16"]
    if case == "lora":
        return [source, f"--merge-lora={source}.adapter"]
    return [source] if case.startswith("zero") else [source, "--dequantize"]


def prepare(folder: Path) -> None:
    """Caches the source's files, and touches the memory that the output will take."""
    sources = [*folder.glob("model.gguf")] or folder.glob("model*/**/*")
    once(["cat", *(path for path in sources if path.is_file())])
    warm(folder / "sample.safetensors", folder / "out")


def measure(case: str, folder: Path, rounds: int, with_library: bool) -> None:
    source, out, sample = folder / "model", folder / "out", folder / "sample.safetensors"
    once([*LIBRARY, "make", case, source])
    ours = [WEIGHTFERRY, "convert", *our_arguments(case, source)]
    once([*ours, sample])
    commands = {"cp": ["cp", sample, out / "copy"], "ours": [*ours, out / "a.safetensors"]}
    found = side_by_side(commands, rounds, partial(prepare, folder))
    copy, own = found["cp"], found["ours"]
    row = f"| {CASES[case]} | {sample.stat().st_size / 1e9:.1f} GB | {copy.best:.2f} s | {own} "
    row += f"| {own.best / copy.best:.2f} |"
    if with_library:
        route = {"theirs": [*LIBRARY, "run", case, source, out / "theirs"]}
        theirs: Measure = side_by_side(route, 1, partial(prepare, folder))["theirs"]
        row += f" {theirs.best:.1f} s | {theirs.megabytes:.0f} MB | {theirs.best / own.best:.1f} |"
    print(row, flush=True)
    emptied(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="leave out the libraries' routes")
    arguments = parser.parse_args()
    ours = "| source | output | `cp` | best | median | peak memory | x `cp` |"
    print(f"{ours} library | its memory | times as fast |")
    print("|---" * 10 + "|")
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            measure(case, Path(folder), arguments.rounds, not arguments.alone)


if __name__ == "__main__":
    main()
