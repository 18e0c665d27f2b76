"""`FRAMEWORK JOBS.json`: runs each model on its inputs, and saves what it gives.

A job with `save` randomises the model and saves it first. One with `load` has the framework's own
loader fill it, strictly.
"""

import json
import runpy
import sys
from pathlib import Path

import numpy as np

START = Path(__file__).parents[3] / "converter" / "frameworks" / "child" / "start.py"
framework, random = sys.argv[1], np.random.default_rng(0)
runner = runpy.run_path(str(START))["_runner"](framework)
library = sys.modules[framework]


def randomise(model):
    """Kernels keep the size that their library gave them, so that deep models stay finite."""
    for name, variable in runner.state(model).items():
        is_formula = "embed_positions" in name and getattr(variable, "requires_grad", 1) is False
        if is_formula or name.endswith("attn_mask") or "float" not in str(variable.dtype).lower():
            continue
        old = runner.values(runner.held_by(variable))
        if old.ndim == 2:
            values = random.normal(0, max(old.shape) ** -0.5, old.shape)
        elif old.ndim > 2:
            values = random.normal(0, old.std() if np.ptp(old) else 0.1, old.shape)
        elif "var" in name or old.mean() > 0.9:
            values = random.uniform(0.7, 1.3, old.shape)
        else:
            values = random.normal(0, 0.1, old.shape)
        runner.assign(variable, np.array(values, "f4"))


def load(module, path):
    if framework in ("tensorflow", "mlx"):
        module.load_weights(path)
    elif framework == "paddle":
        assert module.set_state_dict(library.load(path)) == ([], [])
    elif framework == "mindspore":
        assert library.load_param_into_net(module, library.load_checkpoint(path)) == ([], [])
    else:
        module.load_state_dict(library.load(path), strict=True)


saved = []
for job in json.loads(Path(sys.argv[2]).read_text()):
    runner.build(
        "model",
        {"model": job["model"], "arguments": {}, "optional_arguments": {}},
        "cpu",
        "float32",
    )
    model, inputs = runner.models["model"], dict(np.load(job["inputs"]))
    model.spec.update(call={}, inputs_as_dict=False)
    if framework in ("tensorflow", "mlx") and not job["is_channels_first"]:
        inputs = {
            n: np.moveaxis(own, 1, -1) if own.ndim > 3 - (framework == "mlx") else own
            for n, own in inputs.items()
        }
    runner.prepare(model, inputs)
    if "save" in job:
        randomise(model)
        saved.append(runner.save("model", job["save"], job["convention"])["path"])
    else:
        load(model.module, job["load"])
    result = runner.call(model, *runner.arguments(model, inputs))
    outputs = runner.top_tensors(result) or runner.outputs(result).values()
    np.savez(job["outputs"], *map(runner.values, outputs))
print("RESULT", json.dumps(saved))
