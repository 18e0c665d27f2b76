"""A tiny pipeline, LoRA files for it in each spelling, and the models that diffusers fuses."""

import copy
import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file
from tiny_models import randomised, save_tensors

sys.modules["gptqmodel"] = None  # PEFT would want optimum beside it
import diffusers  # noqa: E402
import peft  # noqa: E402

OUT = Path(sys.argv[1])
Pipeline = diffusers.StableDiffusionPipeline
torch.manual_seed(0)
unet = diffusers.UNet2DConditionModel(
    sample_size=8,
    block_out_channels=(8, 16),
    norm_num_groups=4,
    cross_attention_dim=8,
    attention_head_dim=2,
    down_block_types=("CrossAttnDownBlock2D",) * 2,
    up_block_types=("CrossAttnUpBlock2D",) * 2,
)
text = transformers.CLIPTextConfig(
    vocab_size=20, hidden_size=8, intermediate_size=12, num_hidden_layers=1, num_attention_heads=2
)
MODELS = {"unet": randomised(unet), "text_encoder": randomised(transformers.CLIPTextModel(text))}
TARGETS = {
    "unet": ["to_q", "to_out.0", "proj_in", "conv1", "time_emb_proj", "conv"],
    "text_encoder": ["q_proj", "out_proj", "fc1"],
}


def saved(case, has_config, **settings):
    """Return the tensors of a file that diffusers saved."""
    layers = {}
    for name, model in copy.deepcopy(MODELS).items():
        config = peft.LoraConfig(
            r=2, target_modules=TARGETS[name], init_lora_weights=False, **settings
        )
        model.add_adapter(config)
        layers[f"{name}_lora_layers"] = peft.get_peft_model_state_dict(model)
        if has_config:
            layers[f"{name}_lora_adapter_metadata"] = config.to_dict()
    Pipeline.save_lora_weights(OUT / case, weight_name="lora.safetensors", **layers)
    return load_file(OUT / case / "lora.safetensors")


def as_kohyas(tensors):
    renamed = {}
    for name, tensor in tensors.items():
        component, layer = name.partition(".lora_")[0].split(".", 1)
        start = "lora_unet_" if component == "unet" else "lora_te_text_model_"
        layer = start + layer.removeprefix("text_model.").replace(".", "_")
        renamed[f"{layer}.lora_{'down' if 'lora_A' in name else 'up'}.weight"] = tensor
        renamed[f"{layer}.alpha"] = torch.tensor(3.0 if "attn" in layer else 1.0)
    return renamed


def with_original_numbers(name):
    """The original UNet counts its blocks in one list down, and in one up."""
    for block in range(2):
        for at in range(3):
            for way, side, number in (
                ("down", "input", 3 * block + at + 1),
                ("up", "output", 3 * block + at),
            ):
                name = name.replace(
                    f"{way}_blocks_{block}_resnets_{at}", f"{side}_blocks_{number}_0"
                )
                name = name.replace(
                    f"{way}_blocks_{block}_attentions_{at}", f"{side}_blocks_{number}_1"
                )
    for old, new in {
        "down_blocks_0_downsamplers_0_conv": "input_blocks_3_0_op",
        "up_blocks_0_upsamplers_0_conv": "output_blocks_2_2_conv",
        "mid_block_resnets_0": "middle_block_0",
        "mid_block_attentions_0": "middle_block_1",
        "mid_block_resnets_1": "middle_block_2",
        "_conv1": "_in_layers_2",
        "time_emb_proj": "emb_layers_1",
    }.items():
        name = name.replace(old, new)
    return name


def fuse(case):
    absent = dict.fromkeys(("vae", "tokenizer", "scheduler", "safety_checker", "feature_extractor"))
    pipeline = Pipeline(**copy.deepcopy(MODELS), **absent, requires_safety_checker=False)
    pipeline.load_lora_weights(OUT / case, weight_name="lora.safetensors", unet_config=unet.config)
    pipeline.fuse_lora()
    pipeline.unload_lora_weights()
    for name in MODELS:
        getattr(pipeline, name).save_pretrained(OUT / case / name)


for name, model in MODELS.items():
    model.save_pretrained(OUT / "base" / name)
plain = saved("plain", has_config=False, lora_alpha=2)
saved("recorded", has_config=True, lora_alpha=7, rank_pattern={"to_q": 3}, alpha_pattern={"fc1": 1})
kohyas = as_kohyas(plain)
save_tensors(kohyas, OUT / "kohya/lora.safetensors")
save_tensors(
    {with_original_numbers(n): own for n, own in kohyas.items()}, OUT / "original/lora.safetensors"
)
older = {
    n.replace("lora_A", "lora.down").replace("lora_B", "lora.up"): own for n, own in plain.items()
}
save_tensors(
    {n: own for n, own in older.items() if n.startswith("unet")}, OUT / "older/lora.safetensors"
)
for case in ("plain", "recorded", "kohya", "original", "older"):
    fuse(case)
