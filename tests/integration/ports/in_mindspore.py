"""Two of the models in MindSpore."""

from mindspore import nn


def mlp():
    hidden = [nn.Dense(8 if at else 6, 8) for at in range(12)]
    return nn.SequentialCell([m for layer in hidden for m in (layer, nn.Tanh())] + [nn.Dense(8, 3)])


def cnn():
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.convs = nn.CellList(
                [nn.Conv2d(a, 4, 3, pad_mode="valid", has_bias=True) for a in (3, 4)]
            )
            self.norms = nn.CellList([nn.BatchNorm2d(4) for _ in range(2)])
            self.hidden, self.logits = nn.Dense(16, 16), nn.Dense(16, 3)
            self.relu, self.pool = nn.ReLU(), nn.MaxPool2d(2, 2)

        def construct(self, x):
            for conv, norm in zip(self.convs, self.norms):
                x = self.relu(norm(conv(x)))
            return self.logits(self.relu(self.hidden(self.pool(x).flatten(start_dim=1))))

    return Net()
