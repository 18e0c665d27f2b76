"""What a check says of planted faults, and of right conversions: `checks.py [planted] [published]`.

Each case is checked live and by a reference. It needs the frameworks, and `published` the hub.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from support.planted_faults import CASES, Planter, is_as_it_must_be

import weightferry

PUBLISHED = {
    "sentence-transformers/all-MiniLM-L6-v2": ("paddle", "keras", "flax", "oneflow", "mindspore"),
    "cross-encoder/ms-marco-MiniLM-L6-v2": ("paddle",),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": ("paddle", "flax"),
    "openai-community/gpt2": ("paddle", "kerashub"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("paddle", "hf"),
    "google/flan-t5-small": ("paddle", "flax"),
    "google/vit-base-patch16-224": ("keras",),
    "microsoft/resnet-50": ("paddle", "flax", "onnx"),
    "openai/whisper-tiny": ("flax",),
}


def planted(folder: Path) -> None:
    planter, counts = Planter(folder), Counter[tuple[str, str]]()
    for case in CASES:
        counts[case.kind, "cases"] += 1
        for way, report in zip(("live", "by reference"), planter.reports(case)):
            counts[case.kind, way] += (is_right := is_as_it_must_be(case, report))
            if not is_right:
                print(f"{case}, {way}:\n{report}", file=sys.stderr)
    print("| kind | cases | as they must be, live | by a reference |\n|---|---|---|---|")
    for kind in dict.fromkeys(case.kind for case in CASES):
        cells = (counts[kind, own] for own in ("cases", "live", "by reference"))
        print(f"| {kind} | {' | '.join(map(str, cells))} |")


def verdict(report: weightferry.Report) -> str:
    if not report:
        print(report, file=sys.stderr)
    return "passes" if report else "FAILS"


def published(folder: Path) -> None:
    print("| model | to | live | by a reference | compared in use |\n|---|---|---|---|---|")
    for model, targets in PUBLISHED.items():
        weightferry.record(source := f"hf://{model}", folder / "ref.wfref", force=True)
        for to in targets:
            weightferry.convert(source, out := f"{folder}/out/", to)
            live, recorded = (
                weightferry.verify(own, out, "forward") for own in (source, folder / "ref.wfref")
            )
            used = ", ".join(live.levels["forward"].get("in_use", ()))
            print(
                f"| {model} | {to} | {verdict(live)} | {verdict(recorded)} | {used} |", flush=True
            )
            shutil.rmtree(out)


if __name__ == "__main__":
    warnings.simplefilter("ignore", weightferry.ConversionWarning)
    for table in (planted, published):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                table(Path(scratch))
