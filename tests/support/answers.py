"""Uses an output by its printed lines in a clean process, and compares its answer."""

import json
from typing import NamedTuple

import numpy as np

from support.frameworks import run_script

FRAMEWORKS = {
    "keras": "tensorflow",
    "kerashub": "tensorflow",
    "flax": "jax",
    "nnx": "jax",
    "onnx": "torch",
}
# As shares of the answer's largest value. Libraries resize a picture with filters of their own, and
# llama.cpp takes GELU from a table.
EXACT, OF_LLAMA_CPP, OF_RESIZING = 1e-3, 1e-2, 0.1


class Model(NamedTuple):
    name: str
    task: str
    sample: str | list[str]  # texts, or the path of a picture or a sound


class Cell(NamedTuple):
    outcome: str  # right, weights, refused, WRONG or CRASHED
    detail: str = ""


def answers(framework, asked, folder):
    """`asked` holds a model, a verdict and a name for each. A source's name is its model's."""
    jobs = [
        {
            **verdict,
            **model._asdict(),
            "result": str(folder / f"{name.replace('/', '-')}.npz"),
            "prepared": str(folder / f"{model.name.replace('/', '-')}.npz"),
        }
        for model, verdict, name in asked
    ]
    run_script(FRAMEWORKS.get(framework, framework), "answer.py", json.dumps(jobs))
    return [dict(np.load(job["result"])) for job in jobs]


def compared(model, to, have, want):
    if list(have) == ["tokens"]:
        return Cell(
            "right" if np.array_equal(have["tokens"], want["tokens"]) else "WRONG", "tokens"
        )
    if "text" in want:
        texts = [str(side["text"]).strip() for side in (have, want)]
        return Cell("right" if texts[0] == texts[1] else "WRONG", repr(texts[0]))
    got, wanted, tolerance = have["answer"], want["answer"], EXACT
    if to == "gguf":
        wanted, tolerance = wanted.mean(1) / np.linalg.norm(wanted.mean(1)), OF_LLAMA_CPP
    if model.task == "features":
        got, wanted = got[:, 0], wanted[:, 0]  # the class token
    if "pixel_values" in want and not np.array_equal(
        have.get("pixel_values"), want["pixel_values"]
    ):
        tolerance = OF_RESIZING
    if got.shape != wanted.shape:
        return Cell("WRONG", f"shape {got.shape}")
    error = float(np.abs(got - wanted).max() / np.abs(wanted).max())
    agrees = model.task != "classify" or np.array_equal(got.argmax(-1), wanted.argmax(-1))
    is_right = agrees and error <= (0 if model.task == "transcribe" else tolerance)
    return Cell("right" if is_right else "WRONG", f"{error:.0e}")
