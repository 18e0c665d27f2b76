"""Writes tests/data/references: a tiny random model of transformers for each of four frameworks,
and what that framework's own model of it computes. Run it with the frameworks installed.
"""

import shutil
import tempfile
from pathlib import Path

import converter
from support.frameworks import run_script

OUT = Path(__file__).parents[1] / "data" / "references"
MODELS = {
    "paddle": ("llama.causal_lm", "paddlenlp"),
    "tensorflow": ("vit.classification", "tf_model"),
    "oneflow": ("bert.masked_lm", "oneflow"),
    "mindspore": ("gpt2.causal_lm", "mindspore"),
}

shutil.rmtree(OUT, ignore_errors=True)
with tempfile.TemporaryDirectory() as folder:
    run_script("torch", "make_torch_models.py", folder)
    for framework, (model, layout) in MODELS.items():
        source, there = Path(folder, model), f"{folder}/{framework}/"
        converter.convert(source, there, framework, layout=layout)
        print(converter.record(there, OUT / f"{framework}.wfref", device="cpu"))
        converter.convert(source, f"{OUT / framework}/", "hf")
