import os
import sys

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from expected import CASES, finish, note

os.chdir(sys.argv[1])
x = np.random.randn(4, 3, 3, 3).astype("f4")
for library in (keras, tf_keras):
    layers, tag = library.layers, library.__name__
    model = library.Sequential(
        [
            layers.Input((3, 3, 3)),
            layers.Conv2D(4, 3),
            layers.BatchNormalization(),
            layers.Flatten(),
            layers.Dense(5),
        ]
    )
    model.compile("adam", "mse")
    model.fit(x, np.ones((4, 5)), verbose=0)
    model.save_weights(f"{tag}.weights.h5")
    model.save(f"{tag}.keras")
    model.save(f"{tag}.h5")
    tf.train.Checkpoint(net=model, solver=model.optimizer).save(f"{tag}-objects/ckpt")
    names = [f"{tag}.weights.h5", f"{tag}.keras", f"{tag}.h5", f"{tag}-objects"]
    if library is tf_keras:
        model.save("saved-model")
        names += ["saved-model", "saved-model/saved_model.pb"]
    for name in names:
        note(name, dict(enumerate(model.get_weights())))
        CASES[name]["weights_only"] = True

with tf.Graph().as_default():
    v1 = tf.compat.v1
    rows = v1.get_variable("rows", (20_000, 3), partitioner=v1.fixed_size_partitioner(3))
    columns = v1.get_variable("columns", (2, 200), partitioner=v1.fixed_size_partitioner(3, axis=1))
    many = [v1.get_variable(f"layer_{number}/{'long' * 60}", (2,)) for number in range(1100)]
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, "parts/model", write_meta_graph=False)
        values = session.run([tf.convert_to_tensor(rows), tf.convert_to_tensor(columns), *many])
    note(
        "parts/model",
        dict(zip(["rows", "columns", *(variable.op.name for variable in many)], values)),
    )
finish()
