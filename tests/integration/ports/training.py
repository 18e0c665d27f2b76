"""One small network in each framework, with a loss and an optimizer. Paddle's can have a fault."""

LABELS = [0, 2, 1, 1, 0, 2]


def in_torch(library="torch"):
    import importlib

    torch = importlib.import_module(library)
    nn = torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.norm = nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4)
            self.drop, self.branch = nn.Dropout(0.2), nn.Conv2d(4, 4, 3, padding=1)
            self.hidden, self.head = nn.Linear(4, 8), nn.Linear(8, 3)

        def forward(self, x):
            x = self.drop(torch.relu(self.norm(self.stem(x))))
            x = (x + self.branch(x)).mean([2, 3])
            return self.head(nn.functional.dropout(torch.tanh(self.hidden(x)), 0.4, self.training))

    return Net()


def torch_loss(logits):
    import torch

    return torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS))


def torch_optimizer(model):
    import torch

    return torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)


def in_oneflow():
    import oneflow

    return in_torch(oneflow.__name__)


def oneflow_loss(logits):
    import oneflow

    return oneflow.nn.functional.cross_entropy(logits, oneflow.tensor(LABELS))


def oneflow_optimizer(model):
    import oneflow

    return oneflow.optim.SGD(model.parameters(), 0.05, momentum=0.9)


def in_paddle(fault=""):
    import paddle
    from paddle import nn

    class Unscaled(nn.Dropout):
        def forward(self, x):
            return super().forward(x) * (0.8 if self.training else 1)

    dropouts = {
        "dropout of channels": nn.Dropout2D(0.2),
        "the share to keep": nn.Dropout(0.8),
        "no dropout": nn.Identity(),
        "unscaled dropout": type("Dropout", (Unscaled,), {})(0.2),
    }

    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.a = nn.Conv2D(3, 4, 3, bias_attr=None if fault == "idle bias" else False)
            self.b = nn.BatchNorm2D(
                4,
                momentum=0.1 if fault == "momentum" else 0.9,
                use_global_stats=fault == "frozen statistics" or None,
            )
            self.c, self.d = dropouts.get(fault, nn.Dropout(0.2)), nn.Conv2D(4, 4, 3, padding=1)
            slow = paddle.ParamAttr(learning_rate=0.5 if fault == "rate of one layer" else 1.0)
            self.e, self.f = nn.Linear(4, 8, slow), nn.Linear(8, 3)
            self.f.weight.stop_gradient = fault == "frozen head"

        def forward(self, x):
            x = self.c(nn.functional.relu(self.b(self.a(x))))
            x = ((x.detach() if fault == "detached skip" else x) + self.d(x)).mean([2, 3])
            if fault == "reversed gradient":
                x = 2 * x.detach() - x
            x = paddle.tanh(self.e(x.detach() if fault == "detach" else x))
            if fault == "noise" and self.training:
                x = x + paddle.randn(x.shape)
            rate = 0.5 if fault == "functional rate" else 0.4
            return self.f(nn.functional.dropout(x, rate, training=self.training))

    return Net()


def paddle_loss(logits, reduction="mean"):
    import paddle

    return paddle.nn.functional.cross_entropy(logits, paddle.to_tensor(LABELS), reduction=reduction)


def summed_loss(logits):
    return paddle_loss(logits, "sum")


def paddle_optimizer(model, **settings):
    import paddle

    return paddle.optimizer.Momentum(0.05, 0.9, model.parameters(), **settings)


def decaying_optimizer(model):
    return paddle_optimizer(model, weight_decay=0.05)


def in_keras(library="keras"):
    import importlib

    keras = importlib.import_module(library)
    layers, image = keras.layers, keras.Input((None, None, 3))
    x = layers.Conv2D(4, 3, use_bias=False)(image)
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x))
    x = layers.Dropout(0.2)(x)
    x = layers.GlobalAveragePooling2D()(x + layers.Conv2D(4, 3, padding="same")(x))
    return keras.Model(image, layers.Dense(3)(layers.Dropout(0.4)(layers.Dense(8, "tanh")(x))))


def keras_loss(logits):
    import tensorflow as tf

    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS, logits))


def keras_optimizer(model):
    import keras

    return keras.optimizers.SGD(0.05, 0.9)


def in_tfkeras():
    import tf_keras

    return in_keras(tf_keras.__name__)


def tfkeras_optimizer(model):
    import tf_keras

    return tf_keras.optimizers.SGD(0.05, 0.9)


def in_linen():
    from flax import linen as nn

    class Net(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            x = nn.Conv(4, (3, 3), padding="VALID", use_bias=False)(x)
            x = nn.relu(nn.BatchNorm(not train, momentum=0.9)(x))
            x = nn.Dropout(0.2, deterministic=not train)(x)
            x = nn.tanh(nn.Dense(8)((x + nn.Conv(4, (3, 3))(x)).mean((1, 2))))
            return nn.Dense(3)(nn.Dropout(0.4, deterministic=False)(x) if train else x)

        def init(self, key):
            """One of its own, as many a Linen model has."""
            raise NotImplementedError

    return Net()


def linen_loss(logits):
    import jax
    import optax

    return optax.softmax_cross_entropy_with_integer_labels(logits, jax.numpy.array(LABELS)).mean()


def linen_optimizer(model):
    import optax

    return optax.sgd(0.05, 0.9)


def in_nnx():
    from flax import nnx

    class Net(nnx.Module):
        def __init__(self, rngs):
            self.a = nnx.Conv(3, 4, (3, 3), padding="VALID", use_bias=False, rngs=rngs)
            self.b, self.c = nnx.BatchNorm(4, momentum=0.9, rngs=rngs), nnx.Dropout(0.2, rngs=rngs)
            self.d, self.e = nnx.Conv(4, 4, (3, 3), rngs=rngs), nnx.Linear(4, 8, rngs=rngs)
            self.f, self.g = nnx.Dropout(0.4, rngs=rngs), nnx.Linear(8, 3, rngs=rngs)

        def __call__(self, x):
            x = self.c(nnx.relu(self.b(self.a(x))))
            return self.g(self.f(nnx.tanh(self.e((x + self.d(x)).mean((1, 2))))))

    return Net(nnx.Rngs(0))


def in_mindspore():
    from mindspore import nn, ops

    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Conv2d(3, 4, 3, pad_mode="valid"), nn.BatchNorm2d(4)
            self.c, self.d = nn.Dropout(p=0.2), nn.Conv2d(4, 4, 3, has_bias=True)
            self.e, self.f = nn.Dense(4, 8), nn.Dense(8, 3)

        def construct(self, x):
            x = self.c(ops.relu(self.b(self.a(x))))
            x = ops.tanh(self.e((x + self.d(x)).mean((2, 3))))
            return self.f(ops.dropout(x, 0.4, self.training))

    return Net()


def mindspore_loss(logits):
    import mindspore

    return mindspore.ops.cross_entropy(logits, mindspore.Tensor(LABELS, mindspore.int32))


def mindspore_optimizer(model):
    from mindspore import nn

    return nn.Momentum(model.trainable_params(), 0.05, 0.9)


def in_mlx():
    from mlx import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = [nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm(4)]
            self.c, self.d = nn.Dropout(0.2), nn.Conv2d(4, 4, 3, padding=1)
            self.head = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(0.4), nn.Linear(8, 3))

        def __call__(self, x):
            x = self.c(nn.relu(self.stem[1](self.stem[0](x))))
            return self.head((x + self.d(x)).mean((1, 2)))

    return Net()


def mlx_loss(logits):
    from mlx import core, nn

    return nn.losses.cross_entropy(logits, core.array(LABELS), reduction="mean")


def mlx_optimizer(model):
    from mlx import optimizers

    return optimizers.SGD(0.05, 0.9)


tfkeras_loss, nnx_loss, nnx_optimizer = keras_loss, linen_loss, linen_optimizer
