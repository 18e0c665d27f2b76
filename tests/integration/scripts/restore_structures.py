"""`save` writes templates that hold more than names; `load` restores their ports strictly."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

folder = Path(sys.argv[2])


def cnn(library):
    layers = library.layers
    units = [
        layer
        for _ in range(2)
        for layer in (layers.Conv2D(4, 3), layers.BatchNormalization(epsilon=1e-5), layers.ReLU())
    ]
    x = start = library.Input((8, 8, 3))
    for layer in (
        *units,
        layers.MaxPool2D(),
        layers.Flatten(),
        layers.Dense(16, "relu"),
        layers.Dense(3),
    ):
        x = layer(x)
    return library.Model(start, x)


models = {"keras3.ckpt": cnn(keras), "keras2.ckpt": cnn(tf_keras), "keras2.h5": cnn(tf_keras)}
checkpoints = {
    name: tf.train.Checkpoint(model=model, step=tf.Variable(0)) for name, model in models.items()
}
if sys.argv[1] == "save":
    for name in ("keras3.ckpt", "keras2.ckpt"):
        checkpoints[name].write(str(folder / name))
    models["keras2.h5"].save_weights(folder / "keras2.h5")
else:
    for name in ("keras3.ckpt", "keras2.ckpt"):
        checkpoints[name].read(str(folder / f"ported-{name}")).assert_consumed()
    models["keras2.h5"].load_weights(str(folder / "ported-keras2.h5"))
    (reference := cnn(keras)).load_weights(folder / "reference.weights.h5")
    x = np.random.default_rng(0).standard_normal((2, 8, 8, 3), "f4")
    print("RESULT", max(float(np.abs(model(x) - reference(x)).max()) for model in models.values()))
