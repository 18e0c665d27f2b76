"""Models outside the registry: `library_ports.py MODEL WEIGHTS [OUTPUTS.npy]`.

With OUTPUTS, it loads WEIGHTS strictly and saves what the model gives. Without, it saves WEIGHTS.
"""

import sys

import numpy as np

MODEL, WEIGHTS, *OUTPUTS = sys.argv[1:]
IMAGE = np.random.default_rng(0).normal(size=(2, 32, 32, 3)).astype("float32")
TOKENS = np.random.default_rng(0).integers(3, 53, (2, 9))


def in_transformers(name):
    import torch
    import transformers

    model = getattr(transformers, name).from_pretrained(WEIGHTS).eval().requires_grad_(False)
    if "Bart" in name:
        return model(torch.tensor(TOKENS), decoder_input_ids=torch.tensor(TOKENS[:, 2:])).logits
    return model(torch.tensor(IMAGE).permute(0, 3, 1, 2)).logits


def paddlenlp_bart():
    import paddle
    from paddlenlp.transformers import BartConfig, BartForConditionalGeneration

    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 28}
    config = BartConfig(
        **{f"{side}_{size}": n for side in ("encoder", "decoder") for size, n in sizes.items()},
        vocab_size=53,
        d_model=16,
        max_position_embeddings=24,
    )
    model = BartForConditionalGeneration(config)
    if not OUTPUTS:
        return paddle.save(model.state_dict(), WEIGHTS)
    assert model.set_state_dict(paddle.load(WEIGHTS)) == ([], [])
    model.eval()
    return model(paddle.to_tensor(TOKENS), decoder_input_ids=paddle.to_tensor(TOKENS[:, 2:]))


def keras_convnext():
    from keras.src.applications.convnext import ConvNeXt

    model = ConvNeXt(
        [2] * 4, [8, 16, 32, 64], weights=None, include_preprocessing=False, name="convnext_tiny",
        input_shape=IMAGE.shape[1:], classes=5, classifier_activation=None,
    )  # fmt: skip
    if not OUTPUTS:
        return model.save_weights(WEIGHTS)
    model.load_weights(WEIGHTS)
    return model(IMAGE)


output = globals()[MODEL]() if MODEL in globals() else in_transformers(MODEL)
if OUTPUTS:
    np.save(OUTPUTS[0], output.numpy())
