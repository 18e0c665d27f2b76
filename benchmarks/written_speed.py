"""Times --write-model on ResNet-50 and BERT base, and the written models beside a library's own.

    python benchmarks/written_speed.py [TARGET...]

The models are downloaded first, which is not timed. Each conversion is a new process.
For NNX, the environment of JAX must also have keras and keras-hub.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import WEIGHTFERRY
from support.frameworks import run_script

MODELS = {"resnet": "microsoft/resnet-50", "bert": "google-bert/bert-base-uncased"}
FRAMEWORKS = {"paddle": "paddle", "keras": "tensorflow", "nnx": "jax"}

print("| model | to | writing and proving | lines | written | library | ratio |")
print("|---" * 7 + "|")
for kind, name in MODELS.items():
    with tempfile.TemporaryDirectory() as folder:
        convert = [WEIGHTFERRY, "convert", f"hf://{name}"]
        subprocess.run([*convert, f"{folder}/hf/", "--to", "hf"], check=True, capture_output=True)
        for to in sys.argv[1:] or FRAMEWORKS:
            started, framework = time.perf_counter(), FRAMEWORKS[to]
            writing = [*convert, f"{folder}/{to}/", "--to", to, "--write-model"]
            subprocess.run(writing, check=True, capture_output=True)
            seconds, code = time.perf_counter() - started, Path(folder, to, "model.py")
            script = "time_written_model.py", to, kind, code
            ours, theirs = run_script(framework, *script, KERAS_BACKEND=framework)
            lines = len(code.read_text().splitlines())
            figures = f"{ours:.3f} s | {theirs:.3f} s | {ours / theirs:.2f}"
            print(f"| {name} | {to} | {seconds:.0f} s | {lines} | {figures} |", flush=True)
