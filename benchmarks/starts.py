"""A start beside another installed release: `starts.py OTHER/bin/weightferry`.

Each model is tiny, so the time is that of starting, recognising and planning. The two commands
alternate, and the best of 25 runs is shown.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import WEIGHTFERRY
from support.builders import bert, layer, llama, resnet, saved, weights

LLAMA = {"model_type": "llama", "hidden_size": 16, "num_attention_heads": 2}
OWN = {name: shape for at in "abcdefgh" for name, shape in layer(at, 3, 4).items()}
CASES = {
    "an unknown model": (weights(OWN), None),
    "ResNet": (resnet(), None),
    "BERT": (bert(), None),
    "Llama with its config": (llama(), LLAMA),
    "Llama with no config": (llama(), None),
}

for name, (tensors, config) in CASES.items():
    with tempfile.TemporaryDirectory() as folder:
        source = saved(Path(folder), tensors, config=config)
        seconds: list[list[float]] = [[], []]
        for _ in range(25):
            for own, command in zip(seconds, (WEIGHTFERRY, sys.argv[1])):
                started = time.perf_counter()
                words = [command, "convert", source, f"{folder}/out.pdparams", "--force"]
                subprocess.run(words, check=True, capture_output=True)
                own.append(time.perf_counter() - started)
        print(f"| {name} | {1000 * min(seconds[0]):.0f} ms | {1000 * min(seconds[1]):.0f} ms |")
