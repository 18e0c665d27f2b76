"""One real layer of each kind, in each framework: (kind, input shape, torch, Paddle, MindSpore, Keras).

Each is an expression over that framework's `nn` or `layers`. OneFlow takes torch's.
"""

IMAGE, SEQUENCE = (2, 4, 6, 5), (2, 5, 4)


def _convolutions():
    for rank, shape in enumerate([(2, 4, 7), IMAGE, (2, 4, 5, 4, 6)], 1):
        size = (2, 3, 2)[:rank] if rank > 1 else 3
        plain = "has_bias=True, pad_mode='valid'"
        yield (
            f"conv{rank}d",
            (
                f"conv{rank}d",
                shape,
                f"Conv{rank}d(4, 4, {size})",
                f"Conv{rank}D(4, 4, {size})",
                f"Conv{rank}d(4, 4, {size}, {plain})",
                f"Conv{rank}D(4, {size})",
            ),
        )
        yield (
            f"transposed{rank}d",
            (
                f"conv_transpose{rank}d",
                shape,
                f"ConvTranspose{rank}d(4, 4, {size})",
                f"Conv{rank}DTranspose(4, 4, {size})",
                f"Conv{rank}dTranspose(4, 4, {size}, {plain})",
                f"Conv{rank}DTranspose(4, {size})",
            ),
        )


def _recurrent():
    for kind, name, plain in (
        ("lstm", "LSTM", "LSTM"),
        ("gru", "GRU", "GRU"),
        ("rnn", "RNN", "SimpleRNN"),
    ):
        one, keras = f"{name}(4, 4, batch_first=True)", f"{plain}(4, return_sequences=True)"
        yield kind, (kind, SEQUENCE, one, f"{plain}(4, 4)", one, keras)
        two = f"{name}(4, 4, 2, batch_first=True, bidirectional=True)"
        yield (
            f"{kind}_both_ways",
            (
                kind,
                SEQUENCE,
                two,
                f"{plain}(4, 4, 2, 'bidirect')",
                two,
                f"Bidirectional(layers.{keras}), layers.Bidirectional(layers.{keras})",
            ),
        )


CASES = {
    "linear": ("linear", (2, 4), "Linear(4, 4)", "Linear(4, 4)", "Dense(4, 4)", "Dense(4)"),
    "embedding": ("embedding", (2, 5), "Embedding(4, 4)", "Embedding(4, 4)", "Embedding(4, 4)", "Embedding(4, 4)"),
    **dict(_convolutions()),
    "grouped": ("conv2d", IMAGE, "Conv2d(4, 6, 3, groups=2)", "Conv2D(4, 6, 3, groups=2)", "Conv2d(4, 6, 3, group=2, has_bias=True, pad_mode='valid')", "Conv2D(6, 3, groups=2)"),
    "depthwise": ("depthwise_conv2d", IMAGE, "Conv2d(4, 8, 3, groups=4)", "Conv2D(4, 8, 3, groups=4)", "Conv2d(4, 8, 3, group=4, has_bias=True, pad_mode='valid')", "DepthwiseConv2D(3, depth_multiplier=2)"),
    "batch_norm": ("batch_norm", IMAGE, "BatchNorm2d(4)", "BatchNorm2D(4)", "BatchNorm2d(4)", "BatchNormalization(epsilon=1e-5)"),
    "layer_norm": ("layer_norm", SEQUENCE, "LayerNorm(4)", "LayerNorm(4)", "LayerNorm([4], epsilon=1e-5)", "LayerNormalization(epsilon=1e-5)"),
    "group_norm": ("group_norm", IMAGE, "GroupNorm(2, 4)", "GroupNorm(2, 4)", "GroupNorm(2, 4)", "GroupNormalization(2, epsilon=1e-5)"),
    "instance_norm": ("instance_norm", IMAGE, "InstanceNorm2d(4, affine=True)", "InstanceNorm2D(4)", "GroupNorm(4, 4)", "GroupNormalization(-1, epsilon=1e-5)"),
    "rms_norm": ("rms_norm", SEQUENCE, "RMSNorm(4, 1e-6)", None, None, "RMSNormalization()"),
    "prelu": ("prelu", IMAGE, "PReLU(4)", "PReLU(4)", "PReLU(4)", "PReLU(shared_axes=[1, 2])"),
    "attention": ("attention", SEQUENCE, "MultiheadAttention(4, 2, batch_first=True)", "MultiHeadAttention(4, 2)", "MultiheadAttention(4, 2, batch_first=True)", "MultiHeadAttention(2, 2)"),
    "attention_unpacked": ("attention", SEQUENCE, "MultiheadAttention(4, 2, kdim=3, vdim=3, batch_first=True)", "MultiHeadAttention(4, 2, kdim=3, vdim=3)", "MultiheadAttention(4, 2, kdim=3, vdim=3, batch_first=True)", "MultiHeadAttention(2, 2)"),
    **dict(_recurrent()),
}  # fmt: skip


def run(case, layer, x):
    if case.startswith("attention"):
        context = x[:, :, :3] if case.endswith("unpacked") else x
        result = layer(x, context, context)
    else:
        result = layer(x)
    return result[0] if isinstance(result, tuple) else result


def builders(base, nn, column, method="forward"):
    """For each case, a class whose only layer is called `layer`."""

    def builder(case):
        def construct(self):
            base.__init__(self)
            self.layer = eval(f"nn.{CASES[case][column]}", {"nn": nn})

        return type(
            "Model",
            (base,),
            {"__init__": construct, method: lambda self, x: run(case, self.layer, x)},
        )

    return {case: builder(case) for case in CASES}
