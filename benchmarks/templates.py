"""`--like` on real model pairs: how many come out right, asked about, and wrong. Then its speed.

Needs `weightferry envs install all`.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from support import port_bench
from support.frameworks import run_script

import converter


def count(folder: Path) -> None:
    (models := folder / "models").mkdir()
    run_script("torch", "make_torch_models.py", models)
    port_bench.save_own(folder)
    port_bench.save_registrys(folder, models)
    outcomes = {case: port_bench.port_own(folder, *case) for case in port_bench.OWN}
    outcomes |= {
        case: port_bench.port_registrys(folder, models, *case) for case in port_bench.REGISTRY
    }
    for case, (outcome, reason) in outcomes.items():
        print(
            f"{outcome:8} {' '.join(case)}"
            + ("" if outcome in ("right", "by order") else f"\n{reason}")
        )
    print(dict(Counter(outcome for outcome, _ in outcomes.values())), "of", len(outcomes))


def time_inference(folder: Path) -> None:
    """500 layers of one shape are the worst case: any could pair with any."""
    random = np.random.default_rng(0)
    for file, pattern in (("many.pt", "net.{}"), ("many.pdparams", "blocks.{}.fc")):
        shapes = {"weight": (8, 8), "bias": (8,)}
        tensors = {
            f"{pattern.format(at)}.{leaf}": random.random(shape, "f4")
            for at in range(500)
            for leaf, shape in shapes.items()
        }
        converter.save(tensors, folder / file)
    times = []
    for _ in range(5):
        started = time.perf_counter()
        converter.convert(
            folder / "many.pt", folder / "out.pdparams", like=folder / "many.pdparams", dry_run=True
        )
        times.append(time.perf_counter() - started)
    print(f"1,000 tensors, opened and planned: {sorted(times)[2]:.2f} s (first {times[0]:.2f} s)")


with tempfile.TemporaryDirectory() as scratch:
    time_inference(Path(scratch))
    count(Path(scratch))
