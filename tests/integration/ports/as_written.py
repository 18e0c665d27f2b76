"""Models as people write them: with other arguments, norms, and concatenations."""

import numpy as np


def torch_detector():
    import torch
    from torch import nn

    class Detector(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.head = nn.Conv2d(3, 4, 3), nn.Linear(4, 4)

        def forward(self, images, sizes=None, factor=2.0, pooling="mean"):
            boxes = self.head(getattr(torch, pooling)(self.stem(images).relu(), (2, 3))) * factor
            return boxes if sizes is None else boxes * sizes.repeat(1, 2)

    return Detector()


def paddle_detector():
    from paddle import nn

    class Detector(nn.Layer):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Conv2D(3, 4, 3), nn.Linear(4, 4)

        def forward(self, inputs):
            boxes = self.b(nn.functional.relu(self.a(inputs["image"])).mean([2, 3]))
            return boxes * inputs["scale_factor"]

    return Detector()


def paddle_detector_inputs():
    import paddle

    return {"scale_factor": paddle.full([2, 1], 2.0), "image": paddle.zeros([2, 3, 9, 9])}


def paddle_wanting():
    return paddle_detector()


def torch_demanding():
    return torch_detector()


def torch_demanding_inputs():
    sizes = np.array([[9, 7], [5, 3]], "f4")
    return {"images": np.zeros((2, 3, 9, 7)), "sizes": sizes, "factor": 3.0, "pooling": "amax"}


def paddle_demanding():
    import paddle

    model = paddle_detector()

    def forward(x, wh, scale, how):
        pooled = getattr(paddle, how)(paddle.nn.functional.relu(model.a(x)), [2, 3])
        return model.b(pooled) * scale * wh.tile([1, 2])

    model.forward = forward
    return model


def torch_broken():
    from torch import nn

    return nn.Conv2d(3, 4, 3, groups=2)


def torch_unreturned():
    from torch import nn

    nn.Conv2d(3, 4, 3)


def _normed(nn, norm, convolutions):
    plain, transposed = convolutions
    layers = plain(1, 6, 5, 4), transposed(6, 6, 4, 2), plain(6, 6, 3)
    return nn.Sequential(*(step for layer in layers for step in (norm(layer), nn.LeakyReLU(0.1))))


def torch_normed(kind):
    from torch import nn

    norms = {
        "plain": lambda layer: layer,
        "weight": nn.utils.weight_norm,
        "parametrized": nn.utils.parametrizations.weight_norm,
        "whole": lambda layer: nn.utils.weight_norm(layer, dim=None),
        "spectral": nn.utils.spectral_norm,
        "spectralparts": nn.utils.parametrizations.spectral_norm,
    }
    model = _normed(nn, norms[kind], (nn.Conv1d, nn.ConvTranspose1d))
    return model.eval()


def paddle_normed(kind):
    from paddle import nn

    norms = {
        "plain": lambda layer: layer,
        "weight": nn.utils.weight_norm,
        "columns": lambda layer: nn.utils.weight_norm(layer, dim=1),
        "spectral": nn.utils.spectral_norm,
    }
    return _normed(nn, norms[kind], (nn.Conv1D, nn.Conv1DTranspose))


def torch_dense(order=(0, 1, 2)):
    import torch
    from torch import nn

    class Dense(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.ModuleList(nn.Conv2d(3, n, 3) for n in (2, 3, 4))
            self.norm, self.mix = nn.BatchNorm2d(9), nn.Conv2d(9, 9, 3)

        def forward(self, x):
            joined = torch.cat([self.first[at](x).relu() for at in order], 1)
            return self.mix(self.norm(joined).relu())

    return Dense()


def torch_densebackwards():
    return torch_dense((2, 0, 1))


def torch_early(order=range(8)):
    import torch
    from torch import nn

    class Early(nn.Module):
        def __init__(self):
            super().__init__()
            for at in range(8):
                setattr(self, f"p{at}", nn.Parameter(torch.randn(6)))
            self.layers = nn.ModuleList(nn.Linear(6, 6) for _ in range(8))

        def forward(self, x):
            shifts = [getattr(self, f"p{at}") for at in range(8)]
            for at, layer in zip(order, self.layers):
                x = layer(x + shifts[at]).tanh()
            return x

    return Early()


def torch_earlyshuffled():
    return torch_early((5, 2, 7, 0, 3, 6, 1, 4))


def torch_oddsize():
    from torch import nn

    return nn.Sequential(nn.Conv2d(3, 2, 3, 2), nn.Flatten(), nn.Linear(2 * 13 * 13, 3))


def linen_oddsize():
    from flax import linen as nn

    class Odd(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Conv(2, (3, 3), 2, "VALID")(x)
            return nn.Dense(3)(x.reshape(len(x), -1))

    return Odd()


def __getattr__(name):
    """`torch_normedweight` is `torch_normed("weight")`."""
    builder, normed, kind = name.partition("normed")
    if not normed or name.endswith("_inputs"):
        raise AttributeError(name)
    return lambda: globals()[f"{builder}normed"](kind)
