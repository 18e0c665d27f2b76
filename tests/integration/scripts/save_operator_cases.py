"""Saves the weights of each group of `models/operator_cases.py`, all of them random."""

import json
import runpy
import sys
from pathlib import Path

import torch

cases = runpy.run_path(str(Path(__file__).parents[1] / "models/operator_cases.py"))
counts = {group: len(own) for group, own in {**cases["FUNCTIONS"], **cases["LAYERS"]}.items()}
torch.manual_seed(0)
for group in counts:
    state = cases["build"](group).state_dict()
    for name, tensor in state.items():
        if tensor.is_floating_point():
            noise = 0.4 * torch.randn(tensor.shape)
            tensor.copy_(1 + noise.abs() if "var" in name or name == "gain" else noise)
    torch.save(state, f"{sys.argv[1]}/{group}.pt")
print("RESULT", json.dumps(counts))
