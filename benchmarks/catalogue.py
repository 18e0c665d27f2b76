"""The survey of model types: `catalogue.py [LIBRARY | LIBRARY/TYPE ...] [--jobs N] [--sample N]`.

Needs `weightferry envs install torch`. Each type is built small, given random weights, saved by
its library, and converted with no flag. Its modules' classes say what each tensor must become.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from support.catalogue_survey import Outcome, model_types, survey

VERDICTS = ("right", "named", "asked", "wrong", "unsaved", "unbuilt")
AT_ONCE = 40
warnings.filterwarnings("ignore", module="catalogue_survey")  # it judges each guess itself


def some(labels: list[str]) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as folder:
        outcomes = survey(Path(folder), labels)
    for outcome in outcomes:
        if outcome.verdict in ("asked", "wrong", "unsaved"):
            print(*outcome[:3], " ".join(outcome.detail.split()), file=sys.stderr, flush=True)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--sample", type=int, help="so many types, drawn with a fixed seed")
    arguments = parser.parse_args()
    labels = model_types(Path(tempfile.gettempdir()))
    if arguments.only:
        labels = [own for own in labels if {own, own.partition("/")[0]} & set(arguments.only)]
    if arguments.sample:
        labels = random.Random(0).sample(labels, arguments.sample)
    parts = [labels[at : at + AT_ONCE] for at in range(0, len(labels), AT_ONCE)]
    rows: dict[tuple[str, str], Counter[str]] = {}
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for outcome in (own for part in pool.map(some, parts) for own in part):
            key = outcome.label.partition("/")[0], outcome.to
            rows.setdefault(key, Counter())[outcome.verdict] += 1
    print("| library | to |", " | ".join(VERDICTS), "| with no flag |")
    for (library, to), counts in sorted(rows.items()):
        done = counts["right"] + counts["named"]
        share = done / (counts.total() - counts["unbuilt"] or 1)
        cells = " | ".join(str(counts[verdict]) for verdict in VERDICTS)
        print(f"| {library} | {to} | {cells} | {share:.1%} |")


if __name__ == "__main__":
    main()
