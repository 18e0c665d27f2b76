"""Ports of some models of flow_in_torch.py, with other names in another order."""

import paddle
from paddle import nn


class Loose(nn.Layer):
    def __init__(self):
        super().__init__()
        self.b, self.a = nn.Linear(17, 17), nn.Linear(17, 17)
        self.c = nn.Conv2D(3, 17, 8, 8)
        self.d, self.e, self.f = (self.create_parameter([17]) for _ in range(3))
        self.g, self.h = (self.create_parameter([17, 17]) for _ in range(2))

    def forward(self, x):
        x = self.c(x).flatten(2).transpose([0, 2, 1])
        x = paddle.concat([self.f.expand([x.shape[0], 1, 17]), x], 1) + self.h.T
        weights = nn.functional.softmax(x @ x.transpose([0, 2, 1]) / 17 + self.g)
        x = x + self.a(weights @ x) * self.e
        return x + self.b(x.tanh()) * self.d


def loose():
    return Loose()


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.c, self.b = nn.Linear(16, 8), nn.LSTM(8, 8, 2, direction="bidirect")
        self.a = nn.Embedding(101, 8)

    def forward(self, ids):
        return self.c(self.b(self.a(ids))[0])


def lstm():
    return Recurrent()


class Auxiliary(nn.Layer):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = nn.Linear(8, 8), nn.Linear(8, 3), nn.Linear(8, 4)

    def forward(self, x):
        x = self.a(x).tanh()
        return (self.b(x), self.c(x)) if self.training else self.b(x)


def auxiliary():
    return Auxiliary()


def bag_with_padding():
    return nn.Sequential(nn.Embedding(101, 8, padding_idx=0), nn.Linear(8, 8))
