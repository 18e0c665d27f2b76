"""BERT base in Paddle, with one fault after another: what a live check and a reference each say.

It needs torch, Paddle and the hub.
"""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import weightferry

SOURCE = "hf://google-bert/bert-base-uncased"
BLOCK = "bert.encoder.layers.{}.".format


def nudged(step: float) -> Callable[[np.ndarray], np.ndarray]:
    def change(values: np.ndarray) -> np.ndarray:
        changed = values.copy()
        changed.flat[values.size // 3] += step
        return changed

    return change


CHANGES = {
    "a square matrix is transposed": (BLOCK(7) + "self_attn.k_proj.weight", np.transpose),
    "a bias is zeroed": (BLOCK(11) + "linear1.bias", np.zeros_like),
    "a norm's weight is 0.1% larger": (BLOCK(5) + "norm1.weight", lambda own: own * 1.001),
    "a matrix went through float16": (BLOCK(2) + "linear2.weight", np.float16),
    "one element is off by 0.1": (BLOCK(9) + "self_attn.v_proj.weight", nudged(0.1)),
    "one element is off by 0.001": (BLOCK(3) + "self_attn.q_proj.weight", nudged(0.001)),
    "one element is off by 0.00001": (BLOCK(3) + "self_attn.q_proj.weight", nudged(0.00001)),
    "one word's embedding is changed": ("bert.embeddings.word_embeddings.weight", nudged(1)),
}
SWAPS = {
    "query and key are swapped": [BLOCK(4) + f"self_attn.{own}_proj.weight" for own in "qk"],
    "two norms are swapped": [BLOCK(10) + f"norm{own}.bias" for own in "12"],
}
SETTINGS = {
    "the epsilon is 1e-5": {"layer_norm_eps": 1e-5},
    "the activation is ReLU": {"hidden_act": "relu"},
    "there are 6 heads": {"num_attention_heads": 6},
}


def planted(output: Path) -> Iterator[str]:
    """Gives each fault's name, while the folder has that fault."""
    weights, config = output / "model_state.pdparams", output / "config.json"
    right, settings = dict(weightferry.load(weights)), json.loads(config.read_text())
    yield "none"
    for fault, changed in SETTINGS.items():
        config.write_text(json.dumps(settings | changed))
        yield fault
    config.write_text(json.dumps(settings))
    for fault, (name, change) in CHANGES.items():
        weightferry.save(right | {name: change(right[name]).astype("f4")}, weights, force=True)
        yield fault
    for fault, (a, b) in SWAPS.items():
        weightferry.save(right | {a: right[b], b: right[a]}, weights, force=True)
        yield fault


def verdict(source: str, output: Path) -> str:
    started = time.perf_counter()
    report = weightferry.verify(source, output, "forward")
    layer = (report.levels["forward"].get("first_divergence") or {}).get("layer", "no layer")
    return f"{'passes' if report else 'fails'}, {layer} ({time.perf_counter() - started:.0f} s)"


with tempfile.TemporaryDirectory() as folder:
    weightferry.convert(SOURCE, f"{folder}/out/", "paddle")
    print(weightferry.record(SOURCE, reference := f"{folder}/bert.wfref"))
    print("| fault | live | by the reference |\n|---|---|---|")
    for fault in planted(output := Path(folder, "out")):
        print(f"| {fault} | {verdict(SOURCE, output)} | {verdict(reference, output)} |", flush=True)
