"""`write FOLDER` saves models of Keras and TensorFlow 1 in each of their ways, with their outputs
and a fresh torch model. `run FOLDER` loads each case's `out.pt` into that, and compares."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

ACTION, FOLDER = sys.argv[1], Path(sys.argv[2])
RANDOM = np.random.default_rng(0)
INPUT = RANDOM.normal(size=(2, 5, 3)).astype("f4")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.sep = nn.ModuleDict(
            {"depthwise": nn.Conv1d(3, 3, 2, groups=3, bias=False), "pointwise": nn.Conv1d(3, 7, 1)}
        )
        self.lstm = nn.LSTM(7, 3, bidirectional=True, batch_first=True)
        self.gru, self.rnn = nn.GRU(6, 5, batch_first=True), nn.RNN(5, 8, batch_first=True)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x):
        x = self.sep["pointwise"](self.sep["depthwise"](x.transpose(1, 2))).transpose(1, 2)
        x = self.rnn(self.gru(self.lstm(x)[0])[0])[0]
        return self.attention(x, x, x)[0]


class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.LSTM(3, 3, 2, batch_first=True)

    def forward(self, x):
        return self.rnn(x)[0]


def randomised(model):
    model.set_weights([RANDOM.normal(0, 0.5, own.shape) for own in model.get_weights()])
    return model


def keras_net(keras):
    layers, start = keras.layers, keras.Input((5, 3))
    x = layers.SeparableConv1D(7, 2, name="sep")(start)
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x)
    x = layers.SimpleRNN(8, return_sequences=True)(layers.GRU(5, return_sequences=True)(x))
    return randomised(keras.Model(start, layers.MultiHeadAttention(2, 4)(x, x)))


def keep(case, output, twin):
    (FOLDER / case).mkdir(exist_ok=True)
    np.save(FOLDER / case / "output.npy", output)
    torch.save(twin().state_dict(), FOLDER / case / "fresh.pt")


def write_keras(tf, keras, keras2):
    for case, library, save in (
        ("keras 2 h5", keras2, lambda model, at: model.save(f"{at}/model.h5")),
        ("keras 2 archive", keras2, lambda model, at: model.save(f"{at}/model.keras")),
        ("keras 2 checkpoint", keras2, lambda model, at: model.save_weights(f"{at}/model.ckpt")),
        ("keras 3 weights", keras, lambda model, at: model.save_weights(f"{at}/model.weights.h5")),
    ):
        model = keras_net(library)
        keep(case, model(INPUT), Net)
        save(model, FOLDER / case)


def write_cells(tf):
    from tf_keras.src.layers.rnn import legacy_cells as cells

    v1 = tf.compat.v1
    for case, forget_bias, has_graph in (("cell", 1.0, False), ("cell with its graph", 0.25, True)):
        with tf.Graph().as_default(), v1.Session() as session:
            stack = cells.MultiRNNCell(
                [cells.LSTMCell(3, forget_bias=forget_bias) for _ in range(2)]
            )
            with v1.variable_scope("rnn"):
                state, outputs = stack.zero_state(2, tf.float32), []
                for step in range(5):
                    output, state = stack(tf.constant(INPUT[:, step]), state)
                    outputs.append(output)
            for variable in v1.global_variables():
                session.run(variable.assign(RANDOM.normal(size=variable.shape)))
            keep(case, session.run(tf.stack(outputs, 1)), Cell)
            v1.train.Saver().save(
                session, str(FOLDER / case / "model.ckpt"), write_meta_graph=has_graph
            )


def write_frozen(tf, keras2):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    layers = keras2.layers
    inner = [layers.Conv2D(3, 2, name="conv"), layers.BatchNormalization(name="norm")]
    inner += [layers.GlobalAveragePooling2D(), layers.Dense(3, name="head")]
    model = randomised(keras2.Sequential([keras2.Input((4, 4, 2)), *inner], name="net"))
    traced = tf.function(model).get_concrete_function(tf.TensorSpec((1, 4, 4, 2)))
    graph = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    (FOLDER / "frozen.pb").write_bytes(graph.SerializeToString())
    model.save(FOLDER / "unfrozen.h5")


def write_int8(keras):
    layers, ids = keras.layers, keras.Input((4,), dtype="int32")
    x = layers.Dense(8, use_bias=False)(layers.Dense(8)(layers.Embedding(8, 8)(ids)))
    model = randomised(keras.Model(ids, layers.MultiHeadAttention(2, 2)(x, x)))
    model.save_weights(FOLDER / "float.weights.h5")
    model.quantize("int8")
    model.save_weights(FOLDER / "int8.weights.h5")
    model = randomised(keras.Sequential([keras.Input((8,)), layers.Dense(8)]))
    model.quantize("int4")
    model.save_weights(FOLDER / "int4.weights.h5")


def write():
    import keras
    import tensorflow as tf
    import tf_keras

    write_keras(tf, keras, tf_keras)
    write_cells(tf)
    write_frozen(tf, tf_keras)
    write_int8(keras)


def run():
    errors = {}
    for path in FOLDER.glob("*/out.pt"):
        model = Cell() if "cell" in path.parent.name else Net()
        model.load_state_dict(torch.load(path))
        output = model.eval()(torch.tensor(INPUT)).detach().numpy()
        errors[path.parent.name] = float(np.abs(output - np.load(path.parent / "output.npy")).max())
    print("RESULT", json.dumps(errors))


{"write": write, "run": run}[ACTION]()
