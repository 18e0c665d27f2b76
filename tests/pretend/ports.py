"""Pairs of numpy models for numpy_runner.py. No name of a target's layer tells its source."""

import numpy as np

WIDTH, HEADS = 8, 2
_random = np.random.default_rng(0)


class Parameter(np.ndarray):
    requires_grad = True


class Module:
    def __init__(self, **layers):
        self._modules = layers

    def __call__(self, x):
        return self.forward(x)

    def __getitem__(self, name):
        return self._modules[name]


class Linear(Module):
    """With `is_turned`, it stores its weight as Paddle does."""

    def __init__(self, inputs, outputs, is_turned=False):
        super().__init__()
        shapes = {"weight": (inputs, outputs) if is_turned else (outputs, inputs), "bias": outputs}
        self.variables = {
            name: _random.normal(0, 0.4, shape).astype("f4").view(Parameter)
            for name, shape in shapes.items()
        }
        self.is_turned, self.watchers = is_turned, []

    def forward(self, x):
        weight, bias = (np.asarray(self.variables[name]) for name in ("weight", "bias"))
        y = x @ (weight if self.is_turned else weight.T) + bias
        for watcher in self.watchers:
            watcher(x, y)
        return y


def attend(query, key, value):
    query, key, value = (
        part.reshape(*part.shape[:2], HEADS, -1).swapaxes(1, 2) for part in (query, key, value)
    )
    scores = np.exp(np.tanh(query @ key.swapaxes(2, 3)))
    mixed = scores / scores.sum(-1, keepdims=True) @ value
    return mixed.swapaxes(1, 2).reshape(len(mixed), -1, WIDTH)


class Separate(Module):
    def __init__(self, names=("q", "k", "v", "out"), is_turned=False):
        super().__init__(**{name: Linear(WIDTH, WIDTH, is_turned) for name in sorted(names)})
        self.names = names

    def forward(self, x):
        parts = {name: self[name](x) for name in sorted(self.names[:3])}
        return x + self[self.names[3]](attend(*(parts[name] for name in self.names[:3])))


class Fused(Module):
    def __init__(self, groups):
        super().__init__(all=Linear(WIDTH, 3 * WIDTH, True), mix=Linear(WIDTH, WIDTH, True))
        self.num_heads, self.groups = HEADS, groups

    def forward(self, x):
        grouped = self["all"](x).reshape(*x.shape[:2], self.groups, 3, -1)
        return x + self["mix"](attend(*(grouped[..., at, :].reshape(x.shape) for at in range(3))))


class Stack(Module):
    def __init__(self, blocks, is_turned, activation=np.tanh):
        layers = {str(at): block for at, block in enumerate(blocks)}
        super().__init__(blocks=Module(**layers), head=Linear(WIDTH, 3, is_turned))
        self.activation = activation

    def forward(self, x):
        for block in self["blocks"]._modules.values():
            x = block(x)
        return self["head"](self.activation(x))


def source(depth=2):
    return Stack([Separate() for _ in range(depth)], False)


def renamed(depth=2, activation=np.tanh):
    return Stack([Separate(("c", "d", "b", "a"), True) for _ in range(depth)], True, activation)


def fused(depth=2):
    return Stack([Fused(1) for _ in range(depth)], True)


def fused_by_head(depth=2):
    return Stack([Fused(HEADS) for _ in range(depth)], True)


def with_a_relu(depth=2):
    return renamed(depth, lambda x: np.maximum(np.tanh(x), 0))
