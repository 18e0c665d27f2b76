"""A framework that weightferry has never heard of. Its files are JSON, and it computes x @ W."""

import json

import numpy as np


def load(path):
    with open(path) as file:
        return {name: np.array(own, "f4") for name, own in json.load(file)["toy"].items()}


class Dense:
    def __init__(self, inputs, outputs):
        self.variables = {"w": np.zeros((inputs, outputs), "f4"), "b": np.zeros(outputs, "f4")}
        self.watchers = []

    def __call__(self, x):
        y = x @ self.variables["w"] + self.variables["b"]
        for watcher in self.watchers:
            watcher(x, y)
        return y


class Chain:
    def __init__(self, **layers):
        self.layers = layers

    def __call__(self, x):
        for layer in self.layers.values():
            x = np.tanh(layer(x))
        return x
