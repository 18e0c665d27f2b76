"""One model in torch and in Flax, with each kind of kernel that TF32 would round."""


def in_torch():
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(16, 64, 3), nn.BatchNorm2d(64)
            self.query, self.key, self.value = (nn.Linear(64, 64) for _ in range(3))
            self.last_norm, self.head = nn.LayerNorm(64), nn.Linear(64, 10)

        def forward(self, images):
            x = self.norm(self.conv(images)).relu().flatten(2).transpose(1, 2)
            seen = (self.query(x) @ self.key(x).mT / 8).softmax(-1) @ self.value(x)
            return self.head(self.last_norm(x + seen).mean(1))

    return Net()


def in_flax():
    from flax import linen as nn

    class Net(nn.Module):
        @nn.compact
        def __call__(self, images, train=False):
            x = nn.Conv(64, (3, 3), padding="VALID", name="conv")(images)
            x = nn.relu(nn.BatchNorm(not train, momentum=0.9, name="norm")(x))
            x = x.reshape(len(x), -1, 64)
            query, key, value = (nn.Dense(64, name=own)(x) for own in ("query", "key", "value"))
            seen = nn.softmax(query @ key.swapaxes(1, 2) / 8) @ value
            x = nn.LayerNorm(1e-5, name="last_norm")(x + seen)
            return nn.Dense(10, name="head")(x.mean(1))

    return Net()
