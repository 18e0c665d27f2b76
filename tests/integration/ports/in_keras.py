"""The same models in Keras 3: functional with Keras's own names, named, and subclassed."""

import keras
from keras import layers


def _model(shape, build, dtype="float32"):
    start = keras.Input(shape, dtype=dtype)
    return keras.Model(start, build(start))


def _norm(x, name=None):
    return layers.BatchNormalization(epsilon=1e-5, name=name)(x)


def _unit(x, width, padding="valid"):
    return layers.ReLU()(_norm(layers.Conv2D(width, 3, padding=padding)(x)))


def mlp():
    hidden = [layers.Dense(8, "tanh") for _ in range(12)]
    return keras.Sequential([keras.Input((6,)), *hidden, layers.Dense(3)])


def cnn():
    def build(x):
        x = layers.Flatten()(layers.MaxPool2D()(_unit(_unit(x, 4), 4)))
        return layers.Dense(3)(layers.Dense(16, "relu")(x))

    return _model((8, 8, 3), build)


def unet():
    def double(x, width):
        return _unit(_unit(x, width, "same"), width, "same")

    def build(x):
        a = double(x, 4)
        b = double(layers.MaxPool2D()(a), 8)
        x = double(layers.MaxPool2D()(b), 16)
        for width, skip in ((8, b), (4, a)):
            x = double(layers.Concatenate()([layers.Conv2DTranspose(width, 2, 2)(x), skip]), width)
        return layers.Conv2D(2, 1)(x)

    return _model((8, 8, 3), build)


def tagger(cell=layers.LSTM):
    def build(x):
        x = layers.Embedding(11, 8)(x)
        for _ in range(2):
            x = layers.Bidirectional(cell(4, return_sequences=True))(x)
        return layers.Dense(5)(x)

    return _model((8,), build, "int32")


def gru_tagger():
    return tagger(layers.GRU)


def encoder(is_nested=False):
    class Block(layers.Layer):
        def __init__(self):
            super().__init__()
            self.att = layers.MultiHeadAttention(2, 4)
            self.ffn = keras.Sequential([layers.Dense(16, "relu"), layers.Dense(8)])
            self.layernorm1 = layers.LayerNormalization(epsilon=1e-5)
            self.layernorm2 = layers.LayerNormalization(epsilon=1e-5)

        def call(self, x):
            x = self.layernorm1(x + self.att(x, x))
            return self.layernorm2(x + self.ffn(x))

    def build(x):
        x = layers.Embedding(11, 8)(x)
        first, second = [Block(), Block()][:: -1 if is_nested else 1]
        x = second(first(x))
        return layers.Dense(3)(layers.GlobalAveragePooling1D()(x))

    model = _model((8,), build, "int32")
    model(keras.ops.zeros((1, 8), "int32"))
    return model


def nested_encoder():
    """As `Block()(Block()(x))` has it: the block that is made first runs last."""
    return encoder(is_nested=True)


def gan():
    def build(z):
        x = layers.Reshape((2, 2, 4))(_norm(layers.Dense(16)(z)))
        x = layers.ReLU()(_norm(layers.Conv2DTranspose(4, 2, 2)(x), "generator_norm"))
        x = layers.Conv2DTranspose(3, 2, 2, activation="tanh")(x)
        x = layers.Conv2D(4, 2, 2, name="critic_conv2")(
            layers.Conv2D(4, 2, 2, activation="relu", name="critic_conv1")(x)
        )
        return layers.Dense(1)(layers.Flatten()(_norm(x, "critic_norm")))

    return _model((6,), build)


def separable():
    def build(x):
        x = layers.Conv2D(4, 3)(x)
        for _ in range(2):
            x = layers.DepthwiseConv2D(3, padding="same")(x)
            x = layers.ReLU()(_norm(layers.Conv2D(4, 1)(x)))
        return layers.Dense(3)(layers.GlobalAveragePooling2D()(x))

    return _model((8, 8, 1), build)


def autoencoder():
    class Autoencoder(keras.Model):
        def __init__(self):
            super().__init__()
            self.encode, self.decode = layers.Dense(8, "tanh"), layers.Dense(6)
            self.mean, self.logvar = layers.Dense(4), layers.Dense(4, "tanh")

        def call(self, x):
            x = self.encode(x)
            return self.decode(self.mean(x) + self.logvar(x))

    model = Autoencoder()
    model(keras.ops.zeros((1, 6)))
    return model
