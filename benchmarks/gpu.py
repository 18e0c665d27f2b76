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

import ml_dtypes
import numpy as np

import weightferry
from converter.commands.envs import list_environments
from converter.frameworks import gpus

LENGTH = 1025
VOCABULARY, HIDDEN, INNER, KEYS, BLOCKS = 128256, 2048, 8192, 512, 16
CONFIG = {
    "model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": VOCABULARY,
    "hidden_size": HIDDEN, "intermediate_size": INNER, "num_hidden_layers": BLOCKS,
    "num_attention_heads": 32, "num_key_value_heads": 8, "tie_word_embeddings": True,
}  # fmt: skip
BLOCK = {
    **dict.fromkeys(("input_layernorm", "post_attention_layernorm"), (HIDDEN,)),
    **dict.fromkeys(("self_attn.q_proj", "self_attn.o_proj"), (HIDDEN, HIDDEN)),
    **dict.fromkeys(("self_attn.k_proj", "self_attn.v_proj"), (KEYS, HIDDEN)),
    **dict.fromkeys(("mlp.gate_proj", "mlp.up_proj"), (INNER, HIDDEN)),
    "mlp.down_proj": (HIDDEN, INNER),
}


def make_model(folder: Path) -> None:
    shapes = {"embed_tokens": (VOCABULARY, HIDDEN), "norm": (HIDDEN,)}
    shapes |= {f"layers.{n}.{name}": own for n in range(BLOCKS) for name, own in BLOCK.items()}
    random, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        values = 0.02 * random.standard_normal(shape, "f4") + (len(shape) == 1)
        tensors[f"model.{name}.weight"] = values.astype(ml_dtypes.bfloat16)
    weightferry.save(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))


def resident(pid: int) -> int:
    """The bytes that a process and its children hold, without the files that they have mapped."""
    with suppress(OSError, ValueError):
        _, after = Path(f"/proc/{pid}/status").read_text().split("RssAnon:")
        children = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return (int(after.split()[0]) << 10) + sum(
            resident(int(child)) for text in children for child in text.split()
        )
    return 0


def free_on_the_gpu() -> int:
    return next((gpu.free or 0 for gpu in gpus.visible_gpus()), 0)


def measure(arguments: Sequence[str], device: str, dtype: str, length: int) -> None:
    flags = [f"--device={device}", f"--compute-dtype={dtype}", f"--sequence-length={length}"]
    command = [sys.executable, "-m", "converter", "verify", *arguments, *flags]
    started, free = time.perf_counter(), free_on_the_gpu()
    process = subprocess.Popen([*command, "--level=forward", "--json"], stdout=subprocess.PIPE)
    peaks = [0]

    def watch() -> None:
        while process.poll() is None:
            peaks.append(free - free_on_the_gpu() if device == "cuda" else resident(process.pid))
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    output = process.communicate()[0]
    seconds = time.perf_counter() - started
    if process.returncode:
        raise SystemExit(f"exit code {process.returncode}: {output.decode()}")
    forward = json.loads(output)["levels"]["forward"]
    where = forward["target"].get("card", f"{os.cpu_count()} cores")
    print(
        f"| {where} | {forward['target']['dtype']} | {length or 16:,} | {seconds:.0f} s | "
        f"{forward['memory']['with_long_sequence'] / 1e9:.1f} GB | {max(peaks) / 1e9:.1f} GB | "
        f"{forward['max_error']:.1e} |",
        flush=True,
    )


has_gpu = list_environments()["frameworks"]["torch"].get("cuda")
with tempfile.TemporaryDirectory() as folder:
    source, output = f"{folder}/source", f"{folder}/output/"
    make_model(Path(source))
    weightferry.convert(source, output, "safetensors")
    print("| device | dtype | tokens | time | stated | taken | largest error |")
    print("|---|---|---|---|---|---|---|")
    for dtype in ("float32", "bfloat16") if has_gpu else ():
        measure([source, output], "cuda", dtype, LENGTH)
    measure([source, output], "cpu", "float32", LENGTH)
    measure([source, output], "cpu", "bfloat16", 0)  # many processors are very slow in bfloat16
