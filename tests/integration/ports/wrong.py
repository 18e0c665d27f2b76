"""A network in torch, and ports of it that are each wrong in several places."""


def torch_right():
    import torch
    from torch import nn
    from torch.nn import functional

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.norm = nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4)
            self.a, self.b, self.c = (nn.Conv2d(4, 4, 3, padding=1) for _ in range(3))
            self.d, self.head = nn.Conv2d(4, 5, 3), nn.Linear(5, 3)

        def forward(self, x):
            x = functional.relu(self.norm(self.stem(x)))  # the source's activation
            x = x + self.a(x)
            x = self.b(functional.max_pool2d(x, 2))
            x = self.c(functional.interpolate(x, scale_factor=2, mode="bilinear"))
            return self.head(torch.tanh(self.d(x)).mean((2, 3)))

    return Net()


def paddle_wrong():
    import paddle
    from paddle import nn
    from paddle.nn import functional

    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.stem, self.norm = nn.Conv2D(3, 4, 3, padding=1), nn.BatchNorm2D(4, epsilon=0.1)
            self.a, self.b, self.c = (nn.Conv2D(4, 4, 3, padding=1) for _ in range(3))
            self.d, self.head = nn.Conv2D(4, 5, 3, padding=1), nn.Linear(5, 3)

        def forward(self, x):
            x = functional.leaky_relu(self.norm(self.stem(x)), 0.2)  # the target's activation
            x = x + self.a(x)
            x = self.b(functional.avg_pool2d(x, 2))
            x = functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
            return functional.softmax(self.head(paddle.tanh(self.d(self.c(x))).mean([2, 3])))

    return Net()


def _channels_last(layers, activate, pool, resize):
    """The right network, but for its activation and for a scale before its head."""
    stem, norm, a, b, c, d, head = layers

    def call(x):
        x = activate(norm(stem(x)))
        x = x + a(x)
        x = d(c(resize(b(pool(x)))))
        return head(0.5 * (2 / (1 + 2.718281828 ** (-2 * x)) - 1).mean((1, 2)))

    return call


def mlx_wrong():
    from mlx import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            same = [nn.Conv2d(4, 4, 3, padding=1) for _ in range(3)]
            first = [nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm(4)]
            self.layers = [*first, *same, nn.Conv2d(4, 5, 3), nn.Linear(5, 3)]

        def __call__(self, x):
            return _channels_last(self.layers, nn.silu, nn.MaxPool2d(2), nn.Upsample(2, "linear"))(
                x
            )

    return Net()


def linen_wrong():
    import jax
    from flax import linen as nn

    class Net(nn.Module):
        @nn.compact
        def __call__(self, x):
            same = [nn.Conv(4, (3, 3)) for _ in range(4)]
            last = [nn.Conv(5, (3, 3), padding="VALID"), nn.Dense(3)]
            return _channels_last(
                [same[0], nn.BatchNorm(True), *same[1:], *last],
                nn.silu,
                lambda x: nn.max_pool(x, (2, 2), (2, 2)),
                lambda y: jax.image.resize(y, (*x.shape[:3], 4), "bilinear"),
            )(x)

    return Net()


def keras_wrong():
    import keras
    from keras import layers

    image = keras.Input((None, None, 3))
    x = layers.BatchNormalization(epsilon=1e-5)(layers.Conv2D(4, 3, padding="same")(image))
    x = layers.Activation("silu")(x)
    x = layers.MaxPool2D()(x + layers.Conv2D(4, 3, padding="same")(x))
    x = layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(4, 3, padding="same")(x))
    x = layers.Conv2D(5, 3, activation="tanh")(layers.Conv2D(4, 3, padding="same")(x))
    return keras.Model(image, layers.Dense(3)(0.5 * layers.GlobalAveragePooling2D()(x)))


def mindspore_wrong():
    from mindspore import nn, ops

    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.stem, self.norm = nn.Conv2d(3, 4, 3, has_bias=True), nn.BatchNorm2d(4)
            self.a, self.b, self.c = (nn.Conv2d(4, 4, 3, has_bias=True) for _ in range(3))
            self.d = nn.Conv2d(4, 5, 3, pad_mode="valid", has_bias=True)
            self.pool, self.head = nn.MaxPool2d(2, 2), nn.Dense(5, 3)

        def construct(self, x):
            x = ops.silu(self.norm(self.stem(x)))
            y = self.b(self.pool(x + self.a(x)))
            x = self.d(self.c(ops.interpolate(y, x.shape[2:], mode="bilinear")))
            return self.head(0.5 * ops.tanh(x).mean((2, 3)))

    return Net()


def torch_attention(scale=None, is_causal=False, gain=1.0):
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(16)
            self.q, self.k, self.v, self.out = (nn.Linear(16, 16) for _ in range(4))

        def forward(self, x):
            y = self.norm(x)
            q, k, v = (f(y).unflatten(2, (2, 8)).transpose(1, 2) for f in (self.q, self.k, self.v))
            y = nn.functional.scaled_dot_product_attention(q, k, v, None, 0, is_causal, scale=scale)
            return x + gain * self.out(y.transpose(1, 2).flatten(2))

    return nn.Sequential(nn.Embedding(101, 16), Block(), Block(), Block(), nn.LayerNorm(16))


def torch_unscaled():
    return torch_attention(scale=1.0, gain=0.5)
