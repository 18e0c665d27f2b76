from functools import partial

from flax import nnx
from layer_cases import run

SIZES = {1: (3,), 2: (2, 3), 3: (2, 3, 2)}
LAYERS = {
    "linear": partial(nnx.Linear, 4, 4),
    "embedding": partial(nnx.Embed, 4, 4),
    **{f"conv{n}d": partial(nnx.Conv, 4, 4, size, padding="VALID") for n, size in SIZES.items()},
    **{
        f"transposed{n}d": partial(nnx.ConvTranspose, 4, 4, size, padding="VALID")
        for n, size in SIZES.items()
    },
    "grouped": partial(nnx.Conv, 4, 6, (3, 3), padding="VALID", feature_group_count=2),
    "depthwise": partial(nnx.Conv, 4, 8, (3, 3), padding="VALID", feature_group_count=4),
    "batch_norm": partial(nnx.BatchNorm, 4),
    "layer_norm": partial(nnx.LayerNorm, 4, epsilon=1e-5),
    "group_norm": partial(nnx.GroupNorm, 4, 2, epsilon=1e-5),
    "instance_norm": partial(nnx.InstanceNorm, 4, epsilon=1e-5),
    "rms_norm": partial(nnx.RMSNorm, 4),
    "attention": partial(nnx.MultiHeadAttention, 2, 4, decode=False),
    "attention_unpacked": partial(nnx.MultiHeadAttention, 2, 4, in_kv_features=3, decode=False),
    "lstm": lambda rngs: nnx.RNN(nnx.OptimizedLSTMCell(4, 4, rngs=rngs)),
    "rnn": lambda rngs: nnx.RNN(nnx.SimpleCell(4, 4, rngs=rngs)),
}


class Model(nnx.Module):
    def __init__(self, case):
        self.case, self.layer = case, LAYERS[case](rngs=nnx.Rngs(0))

    def __call__(self, x):
        return run(self.case, self.layer, x)


globals().update({case: partial(Model, case) for case in LAYERS})
