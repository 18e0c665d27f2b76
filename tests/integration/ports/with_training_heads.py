"""A model with two more heads of one shape. Arguments give their names, and say when they run."""

import importlib


def net(framework, names, runs, extra, classes, factor):
    nn = importlib.import_module(f"{framework}.nn")
    is_torch, (low, high) = framework == "torch", names

    class Net(nn.Module if is_torch else nn.Layer):
        def __init__(self):
            super().__init__()
            self.body, self.head, self.box = nn.Linear(6, 8), nn.Linear(8, classes), nn.Linear(8, 2)
            self.norm = (nn.BatchNorm1d if is_torch else nn.BatchNorm1D)(8)
            for name in names if is_torch else names[::-1]:
                setattr(self, name, nn.Linear(8, 8, **{"bias" if is_torch else "bias_attr": False}))
            if extra:
                self.extra = nn.Linear(8, 7)

        def forward(self, x):
            first = self.norm(self.body(x))
            second = nn.functional.dropout(first.tanh(), 0.5, training=self.training)
            results = [self.head(second), factor * self.box(second)]
            if extra == "idle":
                self.extra(second)
            if self.training and runs:
                results += [getattr(self, low)(first), getattr(self, high)(second)]
            return results

    return Net()


def in_torch(runs=True):
    return net("torch", ("low", "high"), runs, None, 3, 1)


def in_paddle(names=("low", "high"), runs=True, extra=None, classes=3, factor=1):
    return net("paddle", names, runs, extra, classes, factor)


def in_keras():
    keras = importlib.import_module("keras")

    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            dense = keras.layers.Dense
            self.body, self.head, self.box = dense(8), dense(3), dense(2)
            self.norm = keras.layers.BatchNormalization(epsilon=1e-5)
            self.drop = keras.layers.Dropout(0.5)
            self.late, self.early = dense(8, use_bias=False), dense(8, use_bias=False)

        def call(self, x, training=False):
            first = self.norm(self.body(x))
            second = self.drop(keras.ops.tanh(first))
            results = [self.head(second), self.box(second)]
            return results + ([self.early(first), self.late(second)] if training else [])

    model = Net()
    model(keras.ops.ones((2, 6)), training=True)
    return model
