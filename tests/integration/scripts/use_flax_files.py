"""Restores each output as Flax's users would, and prints how far its model is from torch's."""

import json
import runpy
import sys
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import nnx, serialization

FOLDER, MODELS = Path(sys.argv[1]), runpy.run_path(sys.argv[2])
errors = {}
for path in FOLDER.glob("*_in_*"):
    function = path.name.partition(".")[0]
    model, name = MODELS[function](), function.partition("_")[0]
    x = np.load(FOLDER / f"{name}.inputs.npz")["x"]
    x, flags = (np.moveaxis(x, 1, -1), [False]) if name == "images" else (x, [])
    if isinstance(model, nnx.Module):
        state = nnx.state(model, nnx.Not(nnx.RngState))
        nnx.update(model, ocp.StandardCheckpointer().restore(path, state))
        model.eval()
        output = model(x)
    else:
        fresh = model.init(jax.random.key(0), x, *flags)
        if path.is_dir():
            variables = ocp.StandardCheckpointer().restore(path, fresh)
        else:
            variables = serialization.from_bytes(fresh, path.read_bytes())
        output = model.apply(variables, x, *flags)
    errors[path.name] = float(abs(output - np.load(FOLDER / f"{name}.output.npy")).max())
print("RESULT", json.dumps(errors))
