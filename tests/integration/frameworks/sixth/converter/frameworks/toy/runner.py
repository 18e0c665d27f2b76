import numpy as np
import toy

from ..child.base import Framework


class Toy(Framework):
    children = "layers"

    def hello(self):
        return {"version": "0.1", "cuda": False}

    def read(self, path, format):
        return toy.load(path)

    def bits(self, value):
        return (value.dtype.name, value) if isinstance(value, np.ndarray) else None

    def prepare(self, model, inputs):
        pass

    def state(self, model):
        layers = model.module.layers.items()
        return {f"{n}.{leaf}": own for n, layer in layers for leaf, own in layer.variables.items()}

    def assign(self, variable, values):
        variable[...] = values

    def tensor(self, values, model):
        return values

    def hook(self, layer, record):
        layer.watchers.append(record)
        return layer.watchers.clear


RUNNER = Toy
