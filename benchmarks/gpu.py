"""`verify` of a random model with the shapes of Llama 3.2 1B: on a GPU, beside the CPU.

It needs torch and transformers, 20 GB of disk and no download. With no GPU it measures the CPU.
Each line sets the memory that the check stated beside the most that it took.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import weightferry
from converter.commands.envs import list_environments
from converter.frameworks import cards, environments

MAKE = """
import sys, torch, transformers
config = transformers.LlamaConfig(
    vocab_size=128256, hidden_size=2048, intermediate_size=8192, num_hidden_layers=16,
    num_attention_heads=32, num_key_value_heads=8, tie_word_embeddings=True,
)
torch.manual_seed(0)
model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model.save_pretrained(sys.argv[1])
"""
LENGTH = 1025


def resident(pid: int) -> int:
    """The bytes that a process and its children hold, without the files that they have mapped."""
    with suppress(OSError, ValueError):
        _, after = Path(f"/proc/{pid}/status").read_text().split("RssAnon:")
        children = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return (int(after.split()[0]) << 10) + sum(
            resident(int(child)) for text in children for child in text.split()
        )
    return 0


def free_on_the_card() -> int:
    return next((card.free or 0 for card in cards.visible_cards()), 0)


def measure(arguments: Sequence[str], device: str, dtype: str) -> None:
    flags = [f"--device={device}", f"--compute-dtype={dtype}", f"--sequence-length={LENGTH}"]
    command = [sys.executable, "-m", "converter", "verify", *arguments, *flags]
    started, free = time.perf_counter(), free_on_the_card()
    process = subprocess.Popen([*command, "--level=forward", "--json"], stdout=subprocess.PIPE)
    peaks = [0]

    def watch() -> None:
        while process.poll() is None:
            peaks.append(free - free_on_the_card() if device == "cuda" else resident(process.pid))
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    output = process.communicate()[0]
    seconds = time.perf_counter() - started
    if process.returncode:
        raise SystemExit(f"exit code {process.returncode}: {output.decode()}")
    forward = json.loads(output)["levels"]["forward"]
    where = forward["target"].get("card", f"{os.cpu_count()} cores")
    source = "recorded" if "reference" in forward["source"] else "live"
    print(
        f"| {where} | {forward['target']['dtype']} | {source} | {seconds:.0f} s | "
        f"{forward['memory']['with_long_sequence'] / 1e9:.1f} GB | {max(peaks) / 1e9:.1f} GB | "
        f"{forward['max_error']:.1e} |",
        flush=True,
    )


has_gpu = list_environments()["frameworks"]["torch"].get("cuda")
with tempfile.TemporaryDirectory() as folder:
    source, output = f"{folder}/source", f"{folder}/output/"
    subprocess.run([environments.find("torch").python, "-c", MAKE, source], check=True)
    weightferry.convert(source, output, "safetensors")
    print("| device | dtype | source | time | stated | taken | largest error |")
    print("|---|---|---|---|---|---|---|")
    for device in ("cuda", "cpu") if has_gpu else ("cpu",):
        for dtype in ("float32", "bfloat16"):
            measure([source, output], device, dtype)
