"""Saves the torch models of flow_with_flax.py with random values, inputs and outputs."""

import runpy
import sys
from pathlib import Path

import numpy as np
import torch

OUT, MODELS = Path(sys.argv[1]), runpy.run_path(sys.argv[2])
torch.manual_seed(0)
for name, x in (("images", torch.randn(2, 3, 8, 8)), ("text", torch.randint(0, 20, (2, 6)))):
    model = MODELS[f"{name}_in_torch"]().eval()
    for key, value in model.state_dict().items():
        if value.is_floating_point():
            value.uniform_(0.5, 1.5) if key.endswith("_var") else value.normal_(0, 0.4)
    torch.save(model.state_dict(), OUT / f"{name}.pt")
    np.savez(OUT / f"{name}.inputs.npz", x=x.numpy())
    np.save(OUT / f"{name}.output.npy", model(x).detach().numpy())
