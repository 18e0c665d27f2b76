"""Times --write-model on ResNet-50 and BERT base, and the written models beside a library's own.

    python benchmarks/written_speed.py

The models are downloaded first, which is not timed. Each conversion is a new process.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from measuring import WEIGHTFERRY
from support.frameworks import run_script

MODELS = {"resnet": "microsoft/resnet-50", "bert": "google-bert/bert-base-uncased"}

print("| model | writing and proving | lines | written | library | ratio |\n" + "|---" * 6 + "|")
for kind, name in MODELS.items():
    with tempfile.TemporaryDirectory() as folder:
        convert = [WEIGHTFERRY, "convert", f"hf://{name}"]
        subprocess.run([*convert, f"{folder}/hf/", "--to", "hf"], check=True, capture_output=True)
        started = time.perf_counter()
        writing = [*convert, f"{folder}/out/", "--to", "paddle", "--write-model"]
        subprocess.run(writing, check=True, capture_output=True)
        seconds, code = time.perf_counter() - started, Path(folder, "out/model.py")
        ours, theirs = run_script("paddle", "time_written_model.py", kind, code)
        lines = len(code.read_text().splitlines())
    figures = f"{ours:.3f} s | {theirs:.3f} s | {ours / theirs:.2f}"
    print(f"| {name} | {seconds:.0f} s | {lines} | {figures} |", flush=True)
