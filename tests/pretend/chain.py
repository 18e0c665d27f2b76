"""A model for numpy_runner.py: two square layers that are called, and one that is not."""

import sys

import numpy as np


class Dense:
    def __init__(self):
        self.variables = {"weight": np.zeros((6, 6), "f4"), "bias": np.zeros(6, "f4")}
        self.watchers = []

    def __call__(self, x):
        weight = self.variables["weight"]
        y = x @ (weight if sys.argv[-1] == "paddle" else weight.T) + self.variables["bias"]
        for watcher in self.watchers:
            watcher(x, y)
        return y


class Chain:
    def __init__(self, bend=np.tanh):
        self._modules, self._bend = {name: Dense() for name in ("first", "second", "idle")}, bend

    def __call__(self, x):
        return self._modules["second"](self._bend(self._modules["first"](x)))


def chain():
    return Chain()


def with_another_bend():
    return Chain(np.sin)
