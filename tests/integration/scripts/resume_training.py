"""`save` trains with code that only this run has; `resume` goes on without it."""

import argparse
import json
import sys

import numpy as np
import torch

torch.manual_seed(0)
model, data = torch.nn.Linear(3, 2), torch.randn(8, 3)
optimizer = torch.optim.AdamW(model.parameters())
schedules = [
    torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=20),
    torch.optim.lr_scheduler.MultiStepLR(optimizer, [7]),
]


def train():
    losses = []
    for _ in range(5):
        optimizer.zero_grad()
        (loss := model(data).square().mean()).backward()
        for part in (optimizer, *schedules):
            part.step()
        losses.append(loss.item())
    return losses


parts = {"model": model, "optimizer": optimizer, "cycle": schedules[0], "steps": schedules[1]}
if sys.argv[1] == "save":

    def anneal(start, end, share):
        return start

    train()
    state = {name: part.state_dict() for name, part in parts.items()}
    state["cycle"]["anneal_func"] = anneal
    extras = {
        "best": np.float64(0.5),
        "args": argparse.Namespace(device=torch.device("cpu"), size=data.shape, dtype=data.dtype),
    }
    torch.save(state | extras, sys.argv[2])
else:
    state = torch.load(sys.argv[2], weights_only=True, mmap=True)
    assert state["best"] == 0.5
    assert state["args"] == {"device": torch.device("cpu"), "size": data.shape, "dtype": data.dtype}
    assert state["model"]._metadata[""]["version"] == 1
    for name, part in parts.items():
        part.load_state_dict(state[name])
print("RESULT", json.dumps(train()))
