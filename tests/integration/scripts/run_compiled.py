"""Runs written models compiled, and says of each which outputs differ from its plain run.

The first run saves its plain outputs in the folder. Keras's other backends are held against those.

The arguments are the target, an .npz of inputs, and the models' folders.
"""

import inspect
import json
import os
import runpy
import sys

import numpy as np

target, inputs, *folders = sys.argv[1:]
named = dict(np.load(inputs))

if target == "nnx":
    import jax
    from flax import nnx

    leaves = jax.tree.leaves

    def compiled(model):
        return nnx.jit(lambda model, *inputs: model(*inputs))(model, *inputs)

else:
    import keras

    leaves = keras.tree.flatten

    def compiled(model):
        if keras.config.backend() != "tensorflow":
            return model.predict_on_batch(inputs)
        import tensorflow as tf

        specs = [tf.TensorSpec(own.shape, own.dtype) for own in written["INPUTS"].values()]
        narrow = [own.astype(spec.dtype.name) for own, spec in zip(inputs, specs)]
        return tf.function(model, input_signature=specs, autograph=False)(*narrow)


def arrays(result):
    return [np.asarray(own, "f8") for own in leaves(result) if own is not None]


found = {}
for folder in folders:
    written = runpy.run_path(f"{folder}/model.py")
    model = written["load"]()
    names = inspect.signature(getattr(model, "call", model)).parameters
    inputs = [named[name] for name in names if name in named] or [*named.values()]
    try:
        if not os.path.exists(plain := f"{folder}/plain.npz"):
            np.savez(plain, *arrays(model(*inputs)))
        pairs = list(zip(np.load(plain).values(), arrays(compiled(model)), strict=True))
    except Exception as error:
        found[folder] = f"{type(error).__name__}: {error}"
        continue
    found[folder] = [
        at
        for at, (a, b) in enumerate(pairs)
        if a.shape != b.shape or not np.allclose(a, b, 1e-3, 1e-3)
    ]
print("RESULT", json.dumps(found))
