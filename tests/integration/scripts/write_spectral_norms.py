"""Saves layers under spectral norm, and for each the weight that it uses in evaluation."""

import sys
from pathlib import Path

import numpy as np

FRAMEWORK, OUT = sys.argv[1], Path(sys.argv[2])

if FRAMEWORK == "torch":
    import torch
    from torch import nn

    torch.manual_seed(0)
    forms = {"hook": nn.utils.spectral_norm, "new": nn.utils.parametrizations.spectral_norm}
    convolutions, model = (nn.Conv2d, nn.ConvTranspose2d), nn.ModuleDict()
    draw, save, name = torch.randn, torch.save, "model.pt"
else:
    import paddle
    from paddle import nn

    paddle.seed(0)
    forms = {"hook": nn.utils.spectral_norm}
    convolutions, model = (nn.Conv2D, nn.Conv2DTranspose), nn.LayerDict()
    draw, save, name = paddle.randn, paddle.save, "model.pdparams"

inputs = {}
for form, wrap in forms.items():
    for outputs in (6, 4):
        layers = [nn.Linear(4, outputs), *(make(4, outputs, 3) for make in convolutions)]
        for at, layer in enumerate(layers):
            model[f"{form}_{outputs}_{at}"] = wrap(layer)
            inputs[f"{form}_{outputs}_{at}"] = draw([2, 4, 4, 4])
for mode in [model.train] * 5 + [model.eval]:
    mode()
    for own, value in inputs.items():
        model[own](value)
save(model.state_dict(), str(OUT / name))
np.savez(
    OUT / "used.npz", **{f"{own}.weight": model[own].weight.detach().numpy() for own in inputs}
)
