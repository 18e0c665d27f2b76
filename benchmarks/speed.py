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

from measuring import WEIGHTFERRY, Command, chill, emptied, once, show, side_by_side, warm

from converter.frameworks import environments

ZTENSOR = "import sys, ztensor; ztensor.convert(*sys.argv[1:])"
SMALL_MODEL = Path(__file__).parents[1] / "examples/shapes.pt"

# The output's name and the flags of each conversion.
CASES = {
    "to safetensors": ("a.safetensors",),
    "to Paddle, transposed": ("a.pdparams",),
    "to safetensors, cast to float16": ("a.safetensors", "--dtype=float16"),
    "to Paddle, transposed and cast": ("a.pdparams", "--dtype=float16"),
    "to safetensors, in shards of 500 MB": ("a", "--to=safetensors", "--max-shard-size=500MB"),
    "planning alone (`--dry-run`)": ("a.pdparams", "--dry-run"),
}


def make(*arguments: object) -> None:
    once([environments.find("torch").python, Path(__file__).with_name("models.py"), *arguments])


def convert(source: Path, out: Path, name: str, *flags: str, program: str = WEIGHTFERRY) -> Command:
    return [program, "convert", source, out / name, *flags]


def beside_cp(source: Path, out: Path, rounds: int) -> None:
    copy = {"`cp`": ["cp", source, out / "copy"]}
    ours = {title: convert(source, out, *case) for title, case in CASES.items()}
    peer = {"ztensor, to its own format": [sys.executable, "-c", ZTENSOR, source, out / "a.zt"]}
    measures = side_by_side(copy | ours, rounds, partial(warm, source, out))
    # Apart, since the memory that it takes and frees disturbs whatever runs next.
    show("warm cache", measures | side_by_side(peer, 2, partial(warm, source, out)))

    plain = {title: ours[title] for title in ("to safetensors", "to Paddle, transposed")}
    show("cold cache", side_by_side(copy | plain, 2, partial(chill, source, out)))

    durable = {
        "`cp`, then `sync`": ["sh", "-c", 'cp "$0" "$1" && sync "$1"', source, out / "copy"],
        "to safetensors, `--fsync`": convert(source, out, "a.safetensors", "--fsync"),
    }
    show("on the disk", side_by_side(durable, 2, partial(warm, source, out)))


def by_cores(source: Path, out: Path, rounds: int) -> None:
    """Each case on 1, 2, 4... of the cores that there are."""
    cores = sorted(os.sched_getaffinity(0))
    counts = [1 << power for power in range(len(cores).bit_length())]
    ours = {title: convert(source, out, *case) for title, case in list(CASES.items())[:-1]}
    print(f"\n| cores | {' | '.join(map(str, counts))} |\n|{'---|' * (len(counts) + 1)}")
    for title, command in {"`cp`": ["cp", source, out / "copy"], **ours}.items():
        pinned = {
            str(n): ["taskset", "-c", ",".join(map(str, cores[:n])), *command] for n in counts
        }
        found = side_by_side(pinned, rounds, partial(warm, source, out)).values()
        print(f"| {title} | {' | '.join(f'{own.best:.2f} s' for own in found)} |", flush=True)


def beside_a_release(source: Path, out: Path, rounds: int, other: str) -> None:
    """Each case by both commands. A small model shows the cost of a start."""
    rows = [(title, source, case, rounds) for title, case in CASES.items()]
    rows.append(("a model of 43 kB, to Paddle", SMALL_MODEL, ("a.pdparams",), 10 * rounds))
    print("| | the other's best | median | this one's best | median | ratio of best times |")
    print("|---|---|---|---|---|---|")
    for title, model, case, times in rows:
        commands = {
            "other": convert(model, out, *case, program=other),
            "this": convert(model, out, *case),
        }
        theirs, ours = side_by_side(commands, times, partial(warm, model, out)).values()
        seconds = (theirs.best, theirs.median, ours.best, ours.median)
        cells = " | ".join(f"{own:.3f} s" for own in seconds)
        print(f"| {title} | {cells} | {ours.best / theirs.best:.2f} |", flush=True)


def peak_memory(source: Path, out: Path) -> None:
    emptied(out)
    _, megabytes = once(convert(source, out, "a.pdparams"))
    print(f"2 GB to Paddle: {megabytes:.0f} MB")

    shards = source.with_name("shards")
    for n in range(1, 11):
        once(convert(source, shards, f"m-{n:05}-of-00010.safetensors", f"--add-prefix={n}."))
    emptied(out)
    flags = ("--mapping=none", "--transpose=*proj.weight", "--transpose=*lm_head.weight")
    _, megabytes = once(convert(shards, out, "a.pdparams", *flags))
    print(f"20 GB to Paddle: {megabytes:.0f} MB", flush=True)

    emptied(shards)
    emptied(out)
    one_layer = source.with_name("one.pt")
    make("one_layer", 35_360, "float32", one_layer)
    seconds, megabytes = once(convert(one_layer, out, "a.pdparams"))
    print(f"one tensor of 5 GB, transposed: {seconds:.0f} s, {megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--huge", action="store_true", help="measure the memory for 20 GB instead")
    instead.add_argument("--cores", action="store_true", help="vary the number of cores instead")
    instead.add_argument(
        "--beside", metavar="COMMAND", help="compare with another release's `weightferry` instead"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "llama.pt"), Path(folder, "out")
        make("llama", 20, "bfloat16", source)
        os.sync()
        if arguments.huge:
            peak_memory(source, out)
        elif arguments.cores:
            by_cores(source, out, arguments.rounds)
        elif arguments.beside:
            beside_a_release(source, out, arguments.rounds, arguments.beside)
        else:
            beside_cp(source, out, arguments.rounds)


if __name__ == "__main__":
    main()
