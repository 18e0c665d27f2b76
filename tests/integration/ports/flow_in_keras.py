"""Ports of some models of flow_in_torch.py."""

import keras
from keras import layers


def recurrent(make):
    tokens = keras.Input((None,), dtype="int32")
    return keras.Sequential([tokens, layers.Embedding(101, 8), make(), make(), layers.Dense(8)])


def lstm():
    return recurrent(lambda: layers.Bidirectional(layers.LSTM(8, return_sequences=True)))


def gru():
    return recurrent(lambda: layers.GRU(8, return_sequences=True))


def flattened():
    return keras.Sequential([
        keras.Input((32, 32, 3)), layers.ZeroPadding2D(1),
        layers.Conv2D(4, 3, 2, activation="relu"),
        layers.AveragePooling2D(4), layers.Flatten(), layers.Dense(64, "tanh"), layers.Dense(5),
    ])  # fmt: skip


def folded():
    return keras.Sequential([
        keras.Input((None, None, 3)), layers.Conv2D(6, 3, activation="relu"),
        layers.Conv2D(6, 3, padding="same", activation="relu"),
        layers.GlobalAveragePooling2D(), layers.Dense(5),
    ])  # fmt: skip


def standardised():
    return keras.Sequential([keras.Input((8,)), layers.Normalization(), layers.Dense(8)])
