"""Converts published models to each target with no flag, and uses each output by its printed lines.

    python benchmarks/published.py PICTURE SOUND.wav [WORD...]

The sound is speech in one channel at 16 kHz. With words, only the cells that have all of them run.
Each output is loaded in a clean process, and its answer is held against the source's in transformers.
It exits with 1 if any cell is wrong or crashes.
"""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import WEIGHTFERRY
from support.frameworks import run_script

PICTURE, SOUND, WORDS = *(str(Path(path).resolve()) for path in sys.argv[1:3]), sys.argv[3:]
TARGETS = ("paddle", "keras", "kerashub", "flax", "mindspore", "oneflow", "gguf", "onnx")
FRAMEWORKS = {"keras": "tensorflow", "kerashub": "tensorflow", "flax": "jax", "onnx": "torch"}
SENTENCE = ["Ada Lovelace took the ferry from Dover to Calais, and loved the crossing."]
PAIR = ["How many people live in Berlin?", "Berlin had a population of 3,520,031 inhabitants."]
# As shares of the answer's largest value. Libraries resize a picture with filters of their own, and
# llama.cpp takes GELU from a table.
EXACT, OF_LLAMA_CPP, OF_RESIZING = 1e-3, 1e-2, 0.1


class Model(NamedTuple):
    name: str
    task: str
    sample: str | list[str]


MODELS = [
    Model("sentence-transformers/all-MiniLM-L6-v2", "embed", SENTENCE),
    Model("cross-encoder/ms-marco-MiniLM-L6-v2", "classify", PAIR),
    Model("dslim/bert-base-NER", "classify", SENTENCE),
    Model("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "classify", SENTENCE),
    Model("google/flan-t5-small", "translate", ["translate English to German: The house is wonderful."]),
    Model("HuggingFaceTB/SmolLM2-135M-Instruct", "continue", ["The ferry left Dover, and crossed to the"]),
    Model("facebook/dinov2-small", "features", PICTURE),
    Model("facebook/detr-resnet-50", "classify", PICTURE),
    Model("openai/whisper-tiny", "transcribe", SOUND),
    Model("facebook/wav2vec2-base-960h", "classify", SOUND),
    Model("microsoft/resnet-50", "classify", PICTURE),
]  # fmt: skip


class Cell(NamedTuple):
    outcome: str  # right, weights, refused, WRONG or CRASHED
    detail: str = ""


def converted(model: Model, to: str, folder: Path) -> dict | Cell:
    output = f"{folder}/model.gguf" if to == "gguf" else f"{folder}/{to}/"
    command = [WEIGHTFERRY, "convert", f"hf://{model.name}", output, "--to", to, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 0:
        return json.loads(done.stdout)["verdict"]
    is_clear = done.returncode == 2 and "Traceback" not in done.stderr
    return Cell("refused" if is_clear else "CRASHED", " ".join(done.stderr.split())[:200])


def answer(model: Model, framework: str, verdict: dict, folder: Path, name: str) -> dict:
    job = {
        **verdict,
        **model._asdict(),
        "result": str(folder / name),
        "prepared": str(folder / "source.npz"),
    }
    run_script(framework, "answer.py", json.dumps(job))
    return dict(np.load(job["result"]))


def by_llama_cpp(model: Model, verdict: dict) -> dict:
    command = [*shlex.split(verdict["lines"][0])[:-1], "|".join(model.sample)]
    is_text = model.task != "embed"
    command += (
        ["-n", "10", "--temp", "0", "--no-display-prompt"]
        if is_text
        else ["--embd-output-format", "array"]
    )
    printed = subprocess.run(
        command, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL
    ).stdout
    return (
        {"text": printed.replace("[end of text]", "")}
        if is_text
        else {"answer": np.array(json.loads(printed))}
    )


def compared(model: Model, to: str, have: dict, want: dict) -> Cell:
    if "text" in want:
        texts = [str(side["text"]).strip() for side in (have, want)]
        return Cell("right" if texts[0] == texts[1] else "WRONG", repr(texts[0]))
    got, wanted, tolerance = have["answer"], want["answer"], EXACT
    if to == "gguf":
        wanted, tolerance = wanted.mean(1) / np.linalg.norm(wanted.mean(1)), OF_LLAMA_CPP
    if model.task == "features":
        got, wanted = got[:, 0], wanted[:, 0]  # the class token
    is_prepared_alike = "pixel_values" in have and np.array_equal(
        have["pixel_values"], want["pixel_values"]
    )
    if model.sample == PICTURE and not is_prepared_alike:
        tolerance = OF_RESIZING
    if got.shape != wanted.shape:
        return Cell("WRONG", f"shape {got.shape}")
    error = float(np.abs(got - wanted).max() / np.abs(wanted).max())
    agrees = model.task != "classify" or np.array_equal(got.argmax(-1), wanted.argmax(-1))
    is_right = agrees and error <= (0 if model.task == "transcribe" else tolerance)
    return Cell("right" if is_right else "WRONG", f"{error:.0e}")


def cell(model: Model, to: str, want: dict, folder: Path) -> Cell:
    if isinstance(verdict := converted(model, to, folder), Cell):
        return verdict
    if verdict["kind"] == "weights":
        return Cell("weights")
    try:
        if to == "gguf":
            have = by_llama_cpp(model, verdict)
        else:
            have = answer(model, FRAMEWORKS.get(to, to), verdict, folder, "target.npz")
    except (AssertionError, subprocess.CalledProcessError) as error:
        return Cell("CRASHED", str(error)[-600:])
    found = compared(model, to, have, want)
    return found._replace(detail=f"{verdict['library']}, {found.detail}")


def main() -> int:
    rows: dict[str, dict[str, Cell]] = {}
    for model in MODELS:
        targets = [to for to in TARGETS if all(word in f"{model.name} {to}" for word in WORDS)]
        if not targets:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder, row = Path(scratch), rows.setdefault(model.name.partition("/")[2], {})
            source = converted(model, "hf", folder)
            assert not isinstance(source, Cell), source
            source["lines"] = [
                line.replace(f"{folder}/hf/", model.name) for line in source["lines"]
            ]
            want = answer(model, "torch", source, folder, "source.npz")
            for to in targets:
                row[to] = cell(model, to, want, folder)
                print(model.name, to, *row[to], file=sys.stderr, flush=True)
                shutil.rmtree(folder / to, ignore_errors=True)
    print("| model |", " | ".join(TARGETS), "|\n|" + "---|" * (1 + len(TARGETS)))
    for name, row in rows.items():
        print(
            f"| {name} |", " | ".join(row[to].outcome if to in row else "" for to in TARGETS), "|"
        )
    counts = Counter(found.outcome for row in rows.values() for found in row.values())
    print(dict(counts))
    return int(bool(counts["WRONG"] or counts["CRASHED"]))


if __name__ == "__main__":
    sys.exit(main())
