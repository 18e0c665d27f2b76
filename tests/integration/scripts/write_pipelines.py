"""Saves a tiny random Stable Diffusion pipeline, and a LoRA for it."""

import sys
from pathlib import Path

import torch
import transformers
from tiny_models import randomised

sys.modules["gptqmodel"] = None  # PEFT would want optimum beside it
import diffusers  # noqa: E402
import peft  # noqa: E402

OUT = Path(sys.argv[1])
torch.manual_seed(0)
tokenizer = transformers.CLIPTokenizer().train_new_from_iterator(["a ferry at sea"], 300)
tokenizer.model_max_length = 12
text = transformers.CLIPTextConfig(
    vocab_size=len(tokenizer), hidden_size=8, intermediate_size=12, num_hidden_layers=1,
    num_attention_heads=2, max_position_embeddings=12, bos_token_id=0, eos_token_id=1,
)  # fmt: skip
sizes = {"block_out_channels": (8, 16), "norm_num_groups": 4}
unet = diffusers.UNet2DConditionModel(
    **sizes, sample_size=8, cross_attention_dim=8, attention_head_dim=2,
    down_block_types=("CrossAttnDownBlock2D",) * 2, up_block_types=("CrossAttnUpBlock2D",) * 2,
)  # fmt: skip
vae = diffusers.AutoencoderKL(
    **sizes, down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2
)
pipeline = diffusers.StableDiffusionPipeline(
    vae=randomised(vae),
    text_encoder=randomised(transformers.CLIPTextModel(text)),
    tokenizer=tokenizer,
    unet=randomised(unet),
    scheduler=diffusers.DDIMScheduler(beta_end=0.011, steps_offset=1, clip_sample=False),
    safety_checker=None,
    feature_extractor=None,
    requires_safety_checker=False,
)
pipeline.save_pretrained(OUT / "plain")
pipeline.save_pretrained(OUT / "pickled", safe_serialization=False)
pipeline.save_pretrained(OUT / "sharded", max_shard_size="40KB")
pipeline.save_pretrained(OUT / "variants")
pipeline.to(torch.float16).save_pretrained(OUT / "variants", variant="fp16")
pipeline.to(torch.float32).save_pretrained(OUT / "rounded")

layers = {}
for name, targets in {"unet": ["to_q", "to_v", "conv1"], "text_encoder": ["v_proj", "fc1"]}.items():
    model = getattr(pipeline, name)
    model.add_adapter(peft.LoraConfig(r=2, target_modules=targets, init_lora_weights=False))
    layers[f"{name}_lora_layers"] = peft.get_peft_model_state_dict(model)
pipeline.save_lora_weights(OUT, weight_name="lora.safetensors", **layers)
