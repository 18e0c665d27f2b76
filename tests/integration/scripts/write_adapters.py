"""For each case: a base, PEFT's adapter for it, and what merge_and_unload makes of the two."""

import sys
from pathlib import Path

import torch
from tiny_models import gpt2, language_model, randomised, save_tensors, transformers
from torch import nn

sys.modules["gptqmodel"] = None  # PEFT would want optimum beside it
import peft  # noqa: E402

OUT = Path(sys.argv[1])
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]


def trained(model, **settings):
    adapted = peft.get_peft_model(model, peft.LoraConfig(**{"r": 4, "lora_alpha": 10, **settings}))
    with torch.no_grad():
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter.add_(torch.randn(parameter.shape) * 0.1)
    return adapted


def write(case, model, prepare=lambda model: model, **settings):
    folder = OUT / case
    if hasattr(model, "save_pretrained"):
        model.save_pretrained(folder / "base")
    else:
        save_tensors(model.state_dict(), folder / "base/model.safetensors")
    adapted = trained(prepare(model), **settings)
    adapted.save_pretrained(folder / "adapter")
    torch.save(adapted.state_dict(), folder / "wrapped.pt")
    save_tensors(adapted.merge_and_unload().state_dict(), folder / "expected.safetensors")


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.square = nn.Embedding(8, 8), nn.Linear(8, 8)
        self.line, self.image = nn.Conv1d(3, 5, 3), nn.Conv2d(4, 4, (3, 2))
        self.point, self.volume = nn.Conv2d(4, 6, 1), nn.Conv3d(2, 3, 2)
        self.attention = nn.MultiheadAttention(8, 2)


def resized(model):
    model.resize_token_embeddings(44)
    return model


def on_a_quantised_base():
    """PEFT would quantise the merged weights again, so it merges into the dequantised ones."""
    folder = OUT / "onto nf4"
    language_model().save_pretrained(folder / "plain")
    config = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    load = transformers.LlamaForCausalLM.from_pretrained
    load(folder / "plain", quantization_config=config).save_pretrained(folder / "base")
    adapted = trained(load(folder / "base"), target_modules=ATTENTION)
    adapted.save_pretrained(folder / "adapter")
    torch.save(adapted.state_dict(), folder / "wrapped.pt")
    plain = load(folder / "base").dequantize()
    merged = peft.PeftModel.from_pretrained(plain, folder / "adapter").merge_and_unload()
    save_tensors(merged.state_dict(), folder / "expected.safetensors")


torch.manual_seed(0)
LAYERS = ["table", "square", "line", "image", "point", "volume"]
write("plain", language_model(num_hidden_layers=2), target_modules=ATTENTION)
write("bfloat16", language_model().bfloat16(), target_modules="all-linear")
write(
    "patterns", language_model(num_hidden_layers=2), target_modules="all-linear", use_rslora=True,
    rank_pattern={"q_proj": 2, "layers.1.mlp.up_proj": 6},
    alpha_pattern={r"^model.layers.0.*v_proj": 3},
)  # fmt: skip
write(
    "some layers",
    language_model(num_hidden_layers=2),
    target_modules=ATTENTION,
    layers_to_transform=[1],
)
write("dora", language_model(), target_modules=[*ATTENTION, "embed_tokens"], use_dora=True)
write("conv1d", gpt2(), target_modules=["c_attn", "c_proj"], fan_in_fan_out=True)
write(
    "conv1d dora", gpt2(), target_modules=["c_attn", "c_proj"], fan_in_fan_out=True, use_dora=True
)
write("tied embedding", gpt2(), target_modules=["wte", "c_proj"])
write("biases", language_model("qwen2"), target_modules=["q_proj"], lora_bias=True, bias="all")
write("copies", language_model(), target_modules=ATTENTION, modules_to_save=["lm_head", "norm"])
write(
    "tied copy",
    language_model(tie_word_embeddings=True),
    target_modules=ATTENTION,
    modules_to_save=["lm_head"],
)
write(
    "tied copy of the embedding",
    language_model(tie_word_embeddings=True),
    target_modules=ATTENTION,
    modules_to_save=["embed_tokens"],
)
write(
    "more tokens", language_model(), resized, target_modules=["q_proj", "embed_tokens", "lm_head"]
)
write("kinds", randomised(Mixed()), target_modules=[*LAYERS, "attention"])
write("kinds with dora", randomised(Mixed()), target_modules=LAYERS, use_dora=True)
on_a_quantised_base()
