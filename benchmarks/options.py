"""Runs every cell of tests/option_survey.py: `python benchmarks/options.py [MODEL_PREFIX...]`."""

import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from support.frameworks import run_script
from support.option_survey import cells, outcome

warnings.filterwarnings("ignore", module="option_survey")  # each verdict is printed instead

with tempfile.TemporaryDirectory() as scratch:
    (models := Path(scratch, "models")).mkdir()
    run_script("torch", "make_torch_models.py", models)
    run_script("torch", "make_family_models.py", models)
    counts = Counter()
    for number, cell in enumerate(cells()):
        if cell[0].startswith(tuple(sys.argv[1:]) or ""):
            verdict, report = outcome(models, Path(scratch, str(number)), *cell)
            counts[verdict] += 1
            print(verdict, *cell, f"\n{report}" if verdict == "wrong" else "", flush=True)
    print(dict(counts))
    sys.exit(bool(counts["wrong"]))
