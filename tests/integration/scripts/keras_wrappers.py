"""`save`: Keras 2 models with wrappers and inner models. `load`: the same models in Keras 3."""

import sys
from pathlib import Path

import numpy as np

action, folder = sys.argv[1], Path(sys.argv[2])
if action == "save":
    import tf_keras as keras
else:
    import keras
layers, each_step = keras.layers, keras.layers.TimeDistributed


def build(names):
    """Without `names`, only the default ones tell a wrapper."""
    inner = [layers.Dense(4), layers.Dense(4)]
    stack = [
        each_step(layers.Conv2D(2, 3), **({"name": "eyes"} if names else {})),
        each_step(layers.Flatten()),
        each_step(layers.Dense(4)),
        layers.Dense(4),
    ]
    if names:
        stack += [each_step(keras.Sequential(inner)), keras.Sequential([layers.Dense(4)])]
    return keras.Sequential([keras.Input((3, 4, 4, 3)), *stack, layers.Dense(4)])


random = np.random.default_rng(0)
inputs, errors = random.random((2, 3, 4, 4, 3), "f4"), []
for name in ("weights", "whole"):
    model = build(names=name == "whole")
    if action == "save":
        model.set_weights([random.standard_normal(own.shape) for own in model.get_weights()])
        (model.save if name == "whole" else model.save_weights)(folder / f"{name}.h5")
        np.save(folder / f"{name}.npy", model(inputs).numpy())
    else:
        model.load_weights(folder / f"{name}.weights.h5")
        wanted = np.load(folder / f"{name}.npy")
        errors.append(float(abs(np.asarray(model(inputs)) - wanted).max() / abs(wanted).max()))
print("RESULT", max(errors, default=0))
