"""Verification on a GPU beside the CPU. It needs only torch and transformers, and no download."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import torch
import transformers

import weightferry


def best(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


os.environ["WEIGHTFERRY_PYTHON_TORCH"] = sys.executable
devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
print(torch.cuda.get_device_name() if "cuda" in devices else "No GPU: measuring the CPU alone.")

with tempfile.TemporaryDirectory() as folder:
    transformers.BertModel(transformers.BertConfig()).save_pretrained(f"{folder}/bert")
    weightferry.convert(f"{folder}/bert", f"{folder}/bert.pt")
    for device in devices:

        def check(device: str = device) -> weightferry.Report:
            return weightferry.assert_parity(
                f"{folder}/bert", f"{folder}/bert.pt", "forward", device=device
            )

        forward = check().levels["forward"]
        print(f"BERT base, all three levels on {forward['target']['device']}: {best(check):.2f} s")

# The weights level has both blocks in host memory, so a GPU must first be sent them.
first = np.random.default_rng(0).integers(0, 1 << 62, 2 << 20)
second = first.copy()
print(
    "Comparing two 16 MB blocks on the CPU: "
    f"{1e3 * best(lambda: np.array_equal(first, second)):.2f} ms"
)
if "cuda" in devices:
    pinned = [torch.from_numpy(block).pin_memory() for block in (first, second)]
    seconds = best(lambda: torch.equal(*(block.cuda(non_blocking=True) for block in pinned)))
    print(f"The same on the GPU, from pinned memory: {1e3 * seconds:.2f} ms")
