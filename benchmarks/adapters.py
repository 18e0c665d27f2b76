"""Every case of the survey of PEFT's options and model types. Arguments choose among the cases."""

from __future__ import annotations

import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.adapter_survey import CASES, survey

cases = [case for case in CASES if not sys.argv[1:] or any(word in case for word in sys.argv[1:])]
with tempfile.TemporaryDirectory() as folder:
    outcomes = survey(Path(folder), cases)
for case, (verdict, problem) in outcomes.items():
    if verdict != "right":
        print(f"{case}: {verdict}: {problem:.250}")
counts = Counter(verdict for verdict, _ in outcomes.values())
print(f"{len({case.partition('/')[0] for case in cases})} classes: {dict(counts)}")
