"""The noise of right conversions of published weights: by what they compute in, and by length.

Each line sets the largest error at any layer beside the tolerance at that layer.
"""

from __future__ import annotations

import sys
import tempfile

import weightferry

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CASES = [
    ("google-bert/bert-base-uncased", "jax"),
    ("google-bert/bert-base-uncased", "tensorflow"),
    ("openai-community/gpt2", "jax"),
    ("google-t5/t5-small", "paddle"),
    (SMOL, "kerashub"),
    ("google/vit-base-patch16-224", "paddle"),
    ("microsoft/resnet-50", "jax"),
    ("timm/resnet18.a1_in1k", "paddle"),
]
LENGTHS = [(SMOL, "paddle", 1025), (SMOL, "kerashub", 1025), (SMOL, "paddle", 4353)]


def measure(model: str, to: str, *variations: dict[str, object]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # KerasHub has no class for SmolLM2's tokenizer, and the inputs here are ids.
        accept = ["lost-tokenizer"] if to == "kerashub" else []
        weightferry.convert(f"hf://{model}", f"{folder}/out/", to, accept=accept)
        for flags in variations:
            print(f"{model} to {to}, {flags}: ", end="")
            try:
                report = weightferry.verify(f"hf://{model}", f"{folder}/out", "forward", **flags)
            except weightferry.ConverterError as error:
                print(f"does not run: {error.problem.splitlines()[-1].strip():.200}", flush=True)
                continue
            forward = report.levels["forward"]
            worst = max(forward["layers"], key=lambda own: own["error"] / own["tolerance"])
            dtypes = " and ".join(forward[side]["dtype"] for side in ("source", "target"))
            print(
                f"{dtypes}; {forward['status']}; largest {forward['max_error']:.1e}; nearest "
                f"{worst['error']:.1e} of {worst['tolerance']:.1e} at {worst['layer']}",
                flush=True,
            )


if sys.argv[1:] != ["lengths"]:
    for model, to in CASES:
        measure(model, to, {"compute_dtype": "bfloat16"}, {"compute_dtype": "float16"})
if sys.argv[1:] != ["dtypes"]:
    for model, to, length in LENGTHS:
        measure(model, to, {"sequence_length": length})
