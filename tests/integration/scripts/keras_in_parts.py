"""One Keras 3 model, as a SavedModel and in shards. Its kernels have sizes that hide their axes."""

import json
import os
import sys

import keras
import numpy as np
import tensorflow as tf
from keras import layers

os.chdir(sys.argv[2])
image = np.random.default_rng(0).normal(size=(2, 6, 6, 3)).astype("float32")
if sys.argv[1] == "save":
    stack = [layers.Conv2D(3, 3), layers.Conv2D(3, 1), layers.Conv2D(5, 2)]
    model = keras.Sequential([keras.Input((6, 6, 3)), *stack])
    model.export("fresh", verbose=False)
    for weight in model.weights:
        weight.assign(np.random.default_rng(1).normal(size=weight.shape))
    model.export("trained", verbose=False)
    os.mkdir("shards")
    model.save_weights("shards/model.weights.json", max_shard_size=340 / 2**30)
    model.save_weights("whole.weights.h5")
    np.savez("seen.npz", image=image, output=model(image))
else:
    model = tf.saved_model.load("ported")
    error = np.abs(model.serve(image) - np.load("seen.npz")["output"]).max()
    print("RESULT", json.dumps(float(error)))
