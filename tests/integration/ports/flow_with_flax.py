"""Two models in torch, each rewritten in Linen and in NNX under other names."""


def images_in_torch():
    from torch import nn

    return nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(),
        nn.ConvTranspose2d(4, 4, 2, 2), nn.PReLU(), nn.AvgPool2d(4), nn.Flatten(),
        nn.Linear(64, 8), nn.Dropout(), nn.Tanh(), nn.Linear(8, 8),
    )  # fmt: skip


def images_in_linen(epsilon=1e-5):
    from flax import linen as nn

    class Images(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            x = nn.Conv(4, (3, 3), use_bias=False)(x)
            x = nn.relu(nn.BatchNorm(not train, epsilon=epsilon)(x))
            x = nn.PReLU()(nn.ConvTranspose(4, (2, 2), (2, 2), "VALID")(x))
            x = nn.avg_pool(x, (4, 4), (4, 4)).reshape(len(x), -1)
            x = nn.tanh(nn.Dropout(0.5, deterministic=not train)(nn.Dense(8)(x)))
            return nn.Dense(8)(x)

    return Images()


def images_with_another_epsilon():
    from flax import linen  # noqa: F401 - it tells which framework this is

    return images_in_linen(0.5)


def images_in_nnx():
    from flax import nnx

    class Images(nnx.Module):
        def __init__(self, rngs):
            self.stem = nnx.Conv(3, 4, (3, 3), use_bias=False, rngs=rngs)
            self.norm, self.slope = nnx.BatchNorm(4, rngs=rngs), nnx.PReLU()
            self.grow = nnx.ConvTranspose(4, 4, (2, 2), (2, 2), padding="VALID", rngs=rngs)
            self.head = nnx.List([nnx.Linear(64, 8, rngs=rngs), nnx.Linear(8, 8, rngs=rngs)])
            self.drop = nnx.Dropout(0.5, rngs=rngs)

        def __call__(self, x):
            x = self.slope(self.grow(nnx.relu(self.norm(self.stem(x)))))
            x = nnx.avg_pool(x, (4, 4), (4, 4)).reshape(len(x), -1)
            return self.head[1](nnx.tanh(self.drop(self.head[0](x))))

    return Images(nnx.Rngs(0))


def text_in_torch():
    import torch
    from torch import nn

    class Text(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.places = nn.Embedding(20, 8), nn.Parameter(torch.zeros(8))
            self.norm, self.qkv, self.mix = nn.LayerNorm(8, 1e-6), nn.Linear(8, 24), nn.Linear(8, 8)

        def forward(self, ids):
            x = self.words(ids) + self.places
            heads = self.qkv(self.norm(x)).unflatten(-1, (3, 2, 4)).permute(2, 0, 3, 1, 4)
            seen = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
            return (x + self.mix(seen)) @ self.words.weight.T

    return Text()


def text_in_linen():
    from flax import linen as nn

    class Text(nn.Module):
        def setup(self):
            self.table = nn.Embed(20, 8)

        @nn.compact
        def __call__(self, ids):
            x = self.table(ids) + self.param("offset", nn.initializers.zeros, (8,))
            return self.table.attend(x + nn.MultiHeadAttention(2)(nn.LayerNorm()(x)))

    return Text()


def text_in_nnx():
    from flax import nnx

    class Text(nnx.Module):
        def __init__(self, rngs):
            self.table = nnx.Embed(20, 8, rngs=rngs)
            self.offset = nnx.Param(nnx.initializers.zeros(rngs(), (8,)))
            self.before = nnx.LayerNorm(8, rngs=rngs)
            self.look = nnx.MultiHeadAttention(2, 8, decode=False, rngs=rngs)

        def __call__(self, ids):
            x = self.table(ids) + self.offset[...]
            return self.table.attend(x + self.look(self.before(x)))

    return Text(nnx.Rngs(0))
