"""Jobs that once grew faster than their size, each at a small and at a large one."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import WEIGHTFERRY, Measure, once

CASES = {
    "like": ("`--like`, layers of one shape", 2000, 20_000),
    "like-blocks": ("`--like`, a transformer's blocks", 2000, 20_000),
    "patterns": ("LoRA, with a `rank_pattern` for each layer", 400, 800, 8000),
    "batch": ("a batch whose `--out` is its source folder", 800, 8000),
}
ATTENTION = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj")
BLOCKS = [  # in the source, and in the template
    dict.fromkeys(("attn.query", "attn.key", "attn.value", "attn.output"), (8, 8))
    | {"ln_1": (8,), "mlp.fc1": (32, 8), "mlp.fc2": (8, 32), "ln_2": (8,)},
    dict.fromkeys(ATTENTION, (8, 8))
    | {"norm1": (8,), "linear1": (8, 32), "linear2": (32, 8), "norm2": (8,)},
]


def make(case: str, count: int, folder: Path) -> None:
    """In a process of its own, since a measured child starts from its parent's size."""
    import numpy as np

    import converter

    def save(layers: dict[str, tuple[int, ...]], name: str, outputs: int = 0) -> None:
        tensors = {}
        for layer, shape in layers.items():
            tensors[f"{layer}.weight"] = np.random.random(shape).astype("f4")
            tensors[f"{layer}.bias"] = np.random.random(shape[outputs]).astype("f4")
        converter.save(tensors, folder / name)

    if case == "like":
        save({f"net.{at}": (8, 8) for at in range(count // 2)}, "model.pt")
        save({f"blocks.{at}.fc": (8, 8) for at in range(count // 2)}, "template.pdparams")
    elif case == "like-blocks":
        blocks = range(count // 16)
        source, template = (block.items() for block in BLOCKS)
        save({f"h.{at}.{name}": own for at in blocks for name, own in source}, "model.pt")
        layers = {f"layers.{at}.{name}": own for at in blocks for name, own in template}
        save(layers, "template.pdparams", -1)
    elif case == "patterns":
        ranks = {f"model.layers.{at}.q_proj": 2 + at % 3 for at in range(count)}
        save(dict.fromkeys(ranks, (8, 8)), "model.pt")
        matrices = {}
        for layer, rank in ranks.items():
            matrices[f"base_model.model.{layer}.lora_A.weight"] = np.ones((rank, 8), "f4")
            matrices[f"base_model.model.{layer}.lora_B.weight"] = np.ones((8, rank), "f4")
        converter.save(matrices, folder / "adapter/adapter_model.safetensors")
        config = {"r": 8, "lora_alpha": 8, "rank_pattern": ranks, "alpha_pattern": ranks}
        (folder / "adapter/adapter_config.json").write_text(json.dumps(config))
    else:
        save({"fc": (3, 2)}, "zoo/0.pt")
        for at in range(1, count):
            shutil.copyfile(folder / "zoo/0.pt", folder / f"zoo/{at}.pt")


def arguments_for(case: str, folder: Path) -> list[object]:
    if case == "batch":
        return ["batch", folder / "zoo", "--out", folder / "zoo", "--to", "safetensors"]
    if case == "patterns":
        return [
            "convert",
            folder / "model.pt",
            folder / "out.pt",
            "--merge-lora",
            folder / "adapter",
        ]
    flags = ["--like", folder / "template.pdparams"]
    return ["convert", folder / "model.pt", folder / "out.pdparams", *flags]


def measure(case: str, count: int, command: str, rounds: int) -> Measure:
    runs = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            once([sys.executable, __file__, "--make", case, count, folder])
            runs.append(once([command, *arguments_for(case, Path(folder))]))
    return Measure.of(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--command", default=WEIGHTFERRY, help="another release's `weightferry`")
    parser.add_argument("--make", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.make:
        case, count, folder = arguments.make
        make(case, int(count), Path(folder))
        return
    print("| case | size | best | median | peak memory |\n|---|---|---|---|---|")
    for case in arguments.cases:
        title, *counts = CASES[case]
        for count in counts:
            found = measure(case, count, arguments.command, arguments.rounds)
            print(f"| {title} | {count:,} | {found} |", flush=True)


if __name__ == "__main__":
    main()
