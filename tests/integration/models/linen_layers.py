from functools import partial

from flax import linen as nn
from layer_cases import run

SIZES = {1: (3,), 2: (2, 3), 3: (2, 3, 2)}
LAYERS = {
    "linear": partial(nn.Dense, 4),
    "embedding": partial(nn.Embed, 4, 4),
    **{f"conv{n}d": partial(nn.Conv, 4, size, padding="VALID") for n, size in SIZES.items()},
    **{
        f"transposed{n}d": partial(nn.ConvTranspose, 4, size, padding="VALID")
        for n, size in SIZES.items()
    },
    "grouped": partial(nn.Conv, 6, (3, 3), padding="VALID", feature_group_count=2),
    "depthwise": partial(nn.Conv, 8, (3, 3), padding="VALID", feature_group_count=4),
    "batch_norm": partial(nn.BatchNorm, use_running_average=True),
    "layer_norm": partial(nn.LayerNorm, 1e-5),
    "group_norm": partial(nn.GroupNorm, 2, epsilon=1e-5),
    "instance_norm": partial(nn.InstanceNorm, 1e-5),
    "rms_norm": nn.RMSNorm,
    "attention": partial(nn.MultiHeadAttention, 2),
    "attention_unpacked": partial(nn.MultiHeadAttention, 2),
}


class Model(nn.Module):
    case: str

    @nn.compact
    def __call__(self, x):
        return run(self.case, LAYERS[self.case](name="layer"), x)


globals().update({case: partial(Model, case) for case in LAYERS})
