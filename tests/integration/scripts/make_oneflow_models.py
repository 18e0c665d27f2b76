"""Saves flowvision's iresnet as a trainer does: under `backbone.`, with a classifier."""

import sys

import numpy as np
import oneflow as flow
from flowvision.models.face_recognition.ir_resnet import IBasicBlock, IResNet

random = np.random.default_rng(0)
state = {}
for name, tensor in IResNet(IBasicBlock, [1, 2, 1, 1], num_features=24).state_dict().items():
    values = tensor.numpy()
    if values.ndim > 1:
        values = random.normal(0, values[0].size ** -0.5, values.shape)
    elif values.ndim:
        is_scale = name.endswith(("weight", "running_var"))
        values = (
            random.uniform(0.6, 1.2, values.shape)
            if is_scale
            else random.normal(0, 0.2, values.shape)
        )
    state[f"backbone.{name}"] = flow.tensor(values, dtype=tensor.dtype)
state["fc.weight"] = flow.randn(9, 24)
flow.save(state, f"{sys.argv[1]}/iresnet.base")
