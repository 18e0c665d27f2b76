"""Writes and proves one random model of each family, type and classifier, for each target.

    python benchmarks/written_models.py FILE.jsonl [--set-aside] [--sample N] [--part I/N] [WORD...]

A third of the labels is set aside by a hash, and runs only with --set-aside. --sample takes so many
of each library, by a seed. With words, only the labels and targets that have one run. Results are
appended, cells that the file has are skipped, and the table covers the whole file.
It exits with 1 if a model is wrong or a conversion crashes.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.written_models import (
    TARGETS,
    is_set_aside,
    keeping_the_targets,
    labels,
    saved,
    written,
)

LIBRARIES = ("timm", "torchvision", "transformers")
AT_ONCE = 12  # models that one start of torch saves


def chosen(options: argparse.Namespace) -> list[str]:
    words = [word for word in options.words if word not in TARGETS]
    fitting = [label for label in labels() if is_set_aside(label) == options.set_aside]
    fitting = [label for label in fitting if not words or any(word in label for word in words)]
    random.Random(0).shuffle(fitting)
    each = [[own for own in fitting if own.startswith(f"{name}/")] for name in LIBRARIES]
    ranked = [
        (at / len(own), label) for own in each for at, label in enumerate(own[: options.sample])
    ]
    number, count = map(int, options.part.split("/"))
    return [label for _, label in sorted(ranked)][number - 1 :: count]


def rows_in(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def print_table(rows: list[dict]) -> None:
    print("| models | set aside |", " | ".join(TARGETS), "|\n|" + "---|" * (2 + len(TARGETS)))
    for library in LIBRARIES:
        for aside in (False, True):
            own = [row for row in rows if row["label"].startswith(f"{library}/")]
            own = [row for row in own if is_set_aside(row["label"]) == aside]
            cells = []
            for to in TARGETS:
                outcomes = [
                    r["outcome"] for r in own if r["to"] == to and r["outcome"] != "unbuilt"
                ]
                cells.append(f"{outcomes.count('proved')} of {len(outcomes)}")
            print(f"| {library} | {'yes' if aside else 'no'} |", " | ".join(cells), "|")
    print(dict(Counter(row["outcome"] for row in rows)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--set-aside", action="store_true")
    parser.add_argument("--sample", type=int)
    parser.add_argument("--level", help="also run the printed `verify` command, to this level")
    parser.add_argument("--compiled", action="store_true", help="also run it as a graph or by XLA")
    parser.add_argument("--part", default="1/1")
    options = parser.parse_intermixed_args()
    targets = [to for to in TARGETS if to in options.words] or TARGETS
    done = {(row["label"], row["to"]) for row in rows_in(options.results)}
    waiting = [own for own in chosen(options) if any((own, to) not in done for to in targets)]
    for start in range(0, len(waiting), AT_ONCE):
        with tempfile.TemporaryDirectory() as scratch, keeping_the_targets():
            folder = Path(scratch)
            for label, flags in saved(waiting[start : start + AT_ONCE], folder).items():
                for to in (to for to in targets if (label, to) not in done):
                    cell = written(label, flags, to, folder, options.level, options.compiled)
                    row = {"label": label, "to": to, **cell._asdict()}
                    with options.results.open("a") as results:
                        print(json.dumps(row), file=results)
    print_table(rows := rows_in(options.results))
    return int(any(row["outcome"] in ("WRONG", "CRASHED") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
