import sys

import torch
from layer_cases import builders

torch.manual_seed(0)
for case, build in builders(torch.nn.Module, torch.nn, 2).items():
    state = build().state_dict()
    for name, tensor in state.items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5) if name.endswith("var") else tensor.normal_(0, 0.5)
    torch.save(state, f"{sys.argv[1]}/{case}.pt")
