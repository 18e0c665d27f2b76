"""Converts published models to each target, and uses each output by its printed lines.

    python benchmarks/published.py PICTURE SOUND.wav [--write-model] [WORD...]

Where no library has the model, it is written with --write-model. With that flag, all of them are.
The sound is speech in one channel at 16 kHz. With words, only the cells that have all of them run.
Each output is loaded in a clean process, and its answer is held against the source's own.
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

import numpy as np
from measuring import WEIGHTFERRY
from support.answers import Cell, Model, answers, compared
from support.llama_server import numbers_from, whole_output_of

PICTURE, SOUND, WORDS = *(str(Path(path).resolve()) for path in sys.argv[1:3]), sys.argv[3:]
TARGETS = ("paddle", "keras", "kerashub", "flax", "mindspore", "oneflow", "gguf", "onnx")
# The value of --to that writes a model for a target's framework.
WRITTEN = {"flax": "nnx", **{to: to for to in ("paddle", "keras", "mindspore", "oneflow")}}
ALWAYS_WRITES = "--write-model" in WORDS
if ALWAYS_WRITES:
    TARGETS = tuple(to for to in TARGETS if to in WRITTEN)
    WORDS.remove("--write-model")
SENTENCE = ["Ada Lovelace took the ferry from Dover to Calais, and loved the crossing."]
PAIR = ["How many people live in Berlin?", "Berlin had a population of 3,520,031 inhabitants."]
TO_TRANSLATE = "translate English to German: The house is wonderful."
TO_CONTINUE = "The ferry left Dover, and crossed to the"

MODELS = [
    Model("sentence-transformers/all-MiniLM-L6-v2", "embed", SENTENCE),
    Model("cross-encoder/ms-marco-MiniLM-L6-v2", "classify", PAIR),
    Model("dslim/bert-base-NER", "classify", SENTENCE),
    Model("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "classify", SENTENCE),
    Model("google/flan-t5-small", "translate", [TO_TRANSLATE]),
    Model("HuggingFaceTB/SmolLM2-135M-Instruct", "continue", [TO_CONTINUE]),
    Model("facebook/dinov2-small", "features", PICTURE),
    Model("facebook/detr-resnet-50", "classify", PICTURE),
    Model("openai/whisper-tiny", "transcribe", SOUND),
    Model("facebook/wav2vec2-base-960h", "classify", SOUND),
    Model("microsoft/resnet-50", "classify", PICTURE),
]  # fmt: skip


def converted(model: Model, to: str, folder: Path, *flags: str) -> dict | Cell:
    output = f"{folder}/model.gguf" if to == "gguf" else f"{folder}/{to}/"
    command = [WEIGHTFERRY, "convert", f"hf://{model.name}", output, "--to", to, "--json"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True)
    if done.returncode == 0:
        return json.loads(done.stdout)["verdict"]
    is_clear = done.returncode in (1, 2) and "Traceback" not in done.stderr
    return Cell("refused" if is_clear else "CRASHED", " ".join(done.stderr.split())[:200])


def by_llama_cpp(model: Model, verdict: dict, want: dict) -> dict:
    command = [*shlex.split(verdict["lines"][0])[:-1], "|".join(model.sample)]
    if model.task == "embed":
        return {"answer": np.array([numbers_from(*command, count=want["answer"].size)])}
    printed = whole_output_of(*command, "-n", "10", "--temp", "0", "--no-display-prompt")
    return {"text": printed.replace("[end of text]", "")}


def cell(model: Model, to: str, want: dict, folder: Path) -> Cell:
    verdict = Cell("weights") if ALWAYS_WRITES else converted(model, to, folder)
    is_written = to in WRITTEN and (isinstance(verdict, Cell) or verdict["kind"] == "weights")
    if is_written and not (isinstance(verdict, Cell) and verdict.outcome == "CRASHED"):
        shutil.rmtree(folder / to, ignore_errors=True)
        verdict = converted(model, to := WRITTEN[to], folder, "--write-model")
    if isinstance(verdict, Cell):
        return verdict
    if verdict["kind"] == "weights":
        return Cell("weights")
    try:
        if to == "gguf":
            have = by_llama_cpp(model, verdict, want)
        else:
            [have] = answers(to, [(model, verdict, to)], folder)
    except (AssertionError, subprocess.CalledProcessError) as error:
        return Cell("CRASHED", str(error)[-600:])
    found = compared(model, to, have, want)
    outcome = "written" if is_written and found.outcome == "right" else found.outcome
    return Cell(outcome, f"{verdict['library']}, {found.detail}")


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
            [want] = answers("torch", [(model, source, model.name)], folder)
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
