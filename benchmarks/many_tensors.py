"""`KIND COUNT PATH`: saves tiny linear layers in the format KIND, or a mixture of "experts"."""

import json
import sys
from pathlib import Path

import numpy as np

import converter

EXPERTS = 256


def linear_layers(count: int, path: str, format: str) -> None:
    tensors = {}
    for number in range(count // 2):
        tensors[f"layers.{number}.weight"] = np.full((4, 3), number, "f4")
        tensors[f"layers.{number}.bias"] = np.full(4, number, "f4")
    converter.save(tensors, f"{path}.safetensors")
    converter.convert(f"{path}.safetensors", path, format)


def experts(count: int, path: str) -> None:
    """A folder with Qwen3-MoE's names and config, which the registry checks for missing experts."""
    block = {f"self_attn.{letter}_proj": (8, 8) for letter in "qkvo"}
    block |= {"self_attn.q_norm": (4,), "self_attn.k_norm": (4,), "mlp.gate": (EXPERTS, 8)}
    block |= {"input_layernorm": (8,), "post_attention_layernorm": (8,)}
    for expert in range(EXPERTS):
        for name, shape in {"gate": (6, 8), "up": (6, 8), "down": (8, 6)}.items():
            block[f"mlp.experts.{expert}.{name}_proj"] = shape
    blocks = round(count / len(block))
    shapes = {"model.embed_tokens": (32, 8), "model.norm": (8,), "lm_head": (32, 8)}
    shapes |= {
        f"model.layers.{n}.{name}": own for n in range(blocks) for name, own in block.items()
    }
    tensors = {f"{name}.weight": np.ones(shape, "f4") for name, shape in shapes.items()}
    converter.save(tensors, f"{path}/model.safetensors")
    config = {
        "model_type": "qwen3_moe", "architectures": ["Qwen3MoeForCausalLM"], "hidden_size": 8,
        "num_hidden_layers": blocks, "num_attention_heads": 2, "num_key_value_heads": 2,
        "head_dim": 4, "num_experts": EXPERTS, "moe_intermediate_size": 6, "vocab_size": 32,
    }  # fmt: skip
    Path(path, "config.json").write_text(json.dumps(config))


if __name__ == "__main__":
    kind, count, path = sys.argv[1:]
    if kind == "experts":
        experts(int(count), path)
    else:
        linear_layers(int(count), path, kind)
