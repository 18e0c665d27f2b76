"""Runs under torch: makes the Llama-shaped checkpoint, and is the hand script."""

import pickle
import sys

import torch


def make(path: str, dtype: str) -> None:
    """TinyLlama's widths, and as many layers as make about 2 GB."""
    hidden, inner, keys, vocabulary = 2048, 5632, 256, 32000
    shapes = {"model.embed_tokens": (vocabulary, hidden)}
    for layer in range(20 if dtype == "bfloat16" else 8):
        for name, shape in {
            "self_attn.q_proj": (hidden, hidden),
            "self_attn.k_proj": (keys, hidden),
            "self_attn.v_proj": (keys, hidden),
            "self_attn.o_proj": (hidden, hidden),
            "mlp.gate_proj": (inner, hidden),
            "mlp.up_proj": (inner, hidden),
            "mlp.down_proj": (hidden, inner),
            "input_layernorm": (hidden,),
            "post_attention_layernorm": (hidden,),
        }.items():
            shapes[f"model.layers.{layer}.{name}"] = shape
    shapes |= {"model.norm": (hidden,), "lm_head": (vocabulary, hidden)}
    torch.save(
        {
            f"{name}.weight": torch.randn(shape).to(getattr(torch, dtype))
            for name, shape in shapes.items()
        },
        path,
    )


def to_safetensors(source: str, target: str) -> None:
    from safetensors.torch import save_file

    save_file(torch.load(source), target)


def to_paddle(source: str, target: str) -> None:
    """Pickles as paddle.save does, which spares the script the seconds of importing Paddle."""
    arrays = {}
    for name, tensor in torch.load(source).items():
        if tensor.dim() == 2 and "embed" not in name:
            tensor = tensor.t().contiguous()
        arrays[name] = (
            tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor
        ).numpy()
    with open(target, "wb") as file:
        pickle.dump(arrays, file, 4)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
