"""How near right ports come to the backward level's tolerances: `training.py [WORD...]`.

Each pair is ported by running it, and checked at that level with five steps of plain SGD. Two
libraries may really train differently, so each finding is printed. Needs `envs install all`.
"""

from __future__ import annotations

import sys
import tempfile
import warnings
from pathlib import Path

from support.library_pairs import Bench, Pair, both

import weightferry

PAIRS = [
    both("resnet18", "torchvision", "paddle"),
    both("resnet50", "torchvision", "paddle"),
    both("mobilenet_v2", "torchvision", "paddle"),
    both("resnet18", "timm", "flowvision"),
    both("regnet_y_400mf", "torchvision", "mindcv"),
    both("ConvNext", "transformers", "tf"),
    Pair("transformers_ViTClassifier", "timm_vit", "image 32"),
    both("vit", "torchvision", "timm", "image 32"),
    *(both(own, "transformers", "tf", "tokens") for own in ("Bert", "GPT2")),
    both("T5", "transformers", "tf", "two tokens"),
    *(both(own, "transformers", "paddlenlp", "tokens") for own in ("Bert", "Bert_24", "Llama")),
    both("Llama", "transformers", "kerashub", "tokens"),
    Pair("transformers_LlamaForCausalLM", "mlx_Llama", "tokens"),
]


def measured(bench: Bench, pair: Pair) -> str:
    try:
        report = bench.convert(pair, steps=5)
    except weightferry.ParityError as failure:
        report = failure.report
    except weightferry.ConverterError as error:
        return f"not run: {error.problem.splitlines()[-1]:.200}"
    level = report["verification"]["levels"]["backward"]
    rows = [row for row in level.get("gradients", ()) if row["status"] in ("agrees", "differs")]
    error = max((row["error"] for row in rows), default=0)
    share = max((row["error"] / row["tolerance"] for row in rows), default=0)
    noisy = sum(row["status"] == "noisy" for row in level.get("gradients", ()))
    findings = "".join(f"\n    {': '.join(filter(None, f.values()))}" for f in level["findings"])
    figures = f"largest error {error:.1e}, {share:.0%} of the tolerance at most, {noisy} too noisy"
    return f"{level['status']}, {len(rows)} gradients, {figures}{findings}"


warnings.simplefilter("ignore", weightferry.ConversionWarning)
chosen = [pair for pair in PAIRS if any(word in str(pair) for word in sys.argv[1:] or [""])]
with tempfile.TemporaryDirectory() as scratch:
    bench = Bench(Path(scratch), chosen)
    for pair in chosen:
        print(f"{pair}: {measured(bench, pair)}", flush=True)
