"""A user's own model in three frameworks, and two ports of it with a mistake in their code."""


def _net(nn, base, conv, norm, activation):
    class Net(base):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = conv(3, 4, 3), norm
            self.fc, self.query, self.key = nn.Linear(16, 6), nn.Linear(6, 6), nn.Linear(6, 6)
            self.head = nn.Linear(6, 2)

        def forward(self, x):
            x = self.fc(activation(self.norm(self.conv(x))).flatten(1))
            return self.head(self.query(x) * self.key(x).tanh())

    return Net()


def in_torch():
    from torch import nn

    return _net(nn, nn.Module, nn.Conv2d, nn.BatchNorm2d(4), nn.functional.relu)


def in_paddle(epsilon=1e-5, activation="relu"):
    from paddle import nn

    norm = nn.BatchNorm2D(4, epsilon=epsilon)
    return _net(nn, nn.Layer, nn.Conv2D, norm, getattr(nn.functional, activation))


def other_epsilon():
    return in_paddle(epsilon=1e-2)


def other_activation():
    return in_paddle(activation="gelu")


def in_keras():
    import keras
    from keras import layers

    start = keras.Input((4, 4, 3))
    x = layers.BatchNormalization(epsilon=1e-5, name="norm")(
        layers.Conv2D(4, 3, name="conv")(start)
    )
    x = layers.Dense(6, name="fc")(layers.Flatten()(layers.ReLU()(x)))
    x = layers.Dense(6, name="query")(x) * layers.Dense(6, "tanh", name="key")(x)
    return keras.Model(start, layers.Dense(2, name="head")(x))
