"""`SHAPE SIZE DTYPE PATH`, under torch: saves a checkpoint for the benchmarks."""

import sys

import torch


def llama(layers: int) -> dict[str, tuple[int, ...]]:
    """TinyLlama's widths."""
    hidden, inner, keys, vocabulary = 2048, 5632, 256, 32000
    block = {
        "self_attn.q_proj": (hidden, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, hidden),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
        "input_layernorm": (hidden,),
        "post_attention_layernorm": (hidden,),
    }
    shapes = {
        "model.embed_tokens": (vocabulary, hidden),
        **{
            f"model.layers.{n}.{name}": shape
            for n in range(layers)
            for name, shape in block.items()
        },
        "model.norm": (hidden,),
        "lm_head": (vocabulary, hidden),
    }
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def resnet(width: int) -> dict[str, tuple[int, ...]]:
    """ResNet-18, whose own width is 64."""
    shapes: dict[str, tuple[int, ...]] = {}

    def unit(conv: str, norm: str, outputs: int, inputs: int, side: int) -> None:
        shapes[f"{conv}.weight"] = (outputs, inputs, side, side)
        shapes.update(
            {
                f"{norm}.{leaf}": (outputs,)
                for leaf in ("weight", "bias", "running_mean", "running_var")
            }
        )

    unit("conv1", "bn1", inputs := width, 3, 7)
    for stage in range(4):
        for block in (f"layer{stage + 1}.0", f"layer{stage + 1}.1"):
            unit(f"{block}.conv1", f"{block}.bn1", outputs := width << stage, inputs, 3)
            unit(f"{block}.conv2", f"{block}.bn2", outputs, outputs, 3)
            if inputs != outputs:
                unit(f"{block}.downsample.0", f"{block}.downsample.1", outputs, inputs, 1)
            inputs = outputs
    return {**shapes, "fc.weight": (1000, inputs), "fc.bias": (1000,)}


def one_layer(side: int) -> dict[str, tuple[int, ...]]:
    return {"fc.weight": (side, side), "fc.bias": (side,)}


if __name__ == "__main__":
    shape, size, dtype, path = sys.argv[1:]
    values = torch.rand(1 << 20).to(getattr(torch, dtype))
    tensors = {
        name: torch.empty(own, dtype=values.dtype)
        for name, own in globals()[shape](int(size)).items()
    }
    for tensor in tensors.values():
        for part in tensor.view(-1).split(len(values)):
            part.copy_(values[: len(part)])
    torch.save(tensors, path)
