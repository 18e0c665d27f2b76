"""`FRAMEWORK JOBS.json`: builds each model, and has its framework save it fresh and random."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np

START = Path(__file__).parents[3] / "converter" / "frameworks" / "child" / "start.py"
framework, random = sys.argv[1], np.random.default_rng(0)
runner = runpy.run_path(str(START))["_runner"](framework)


def randomise(model):
    for name, variable in runner.state(model).items():
        shape = tuple(variable.shape)
        if "float" not in str(variable.dtype).lower():
            continue
        values = random.normal(0, 0.4 if len(shape) < 3 else 0.2, shape)
        if len(shape) == 1 and any(word in name for word in ("var", "weight", "gamma")):
            values = random.uniform(0.6, 1.4, shape)
        runner.assign(variable, values.astype("f4"))


def save(module, path):
    if framework == "tensorflow":
        module.save_weights(path)
    elif framework == "mindspore":
        sys.modules[framework].save_checkpoint(module, path)
    else:
        sys.modules[framework].save(module.state_dict(), path)


for job in json.loads(Path(sys.argv[2]).read_text()):
    runner.build("model", job["spec"], "cpu", "float32")
    save(runner.models["model"].module, job["fresh"])
    if job.get("trained"):
        randomise(runner.models["model"])
        save(runner.models["model"].module, job["trained"])
