"""Saves tiny models of other people's libraries, with every parameter and buffer random."""

import sys
from pathlib import Path

import torch
from random_models import HEADS, models, randomised, timm, transformers

OUT = Path(sys.argv[1])


def save(name, model):
    (OUT / name).mkdir()
    torch.save(randomised(model).state_dict(), OUT / name / "pytorch_model.bin")
    if isinstance(model, transformers.PreTrainedModel):
        model.config.architectures = [type(model).__name__]
        model.config.save_pretrained(OUT / name)


SIZES = {
    "vocab_size": 53,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 24,
}
INNER = {"intermediate_size": 28}
GROUPED = {**INNER, "num_key_value_heads": 2, "bos_token_id": 1, "eos_token_id": 2}
T5 = {
    "vocab_size": 53,
    "d_model": 16,
    "d_kv": 6,
    "d_ff": 28,
    "num_layers": 2,
    "num_decoder_layers": 3,
    "num_heads": 4,
}
BART = {"layers": 2, "attention_heads": 4, "ffn_dim": 28}
LM = {"base": "Model", "causal_lm": "ForCausalLM"}
FAMILIES = [
    ("bert", "Bert", {**SIZES, **INNER}, HEADS),
    (
        "albert",
        "Albert",
        {**SIZES, **INNER, "embedding_size": 8, "num_hidden_groups": 2, "num_hidden_layers": 4},
        HEADS,
    ),
    ("electra", "Electra", {**SIZES, **INNER, "embedding_size": 8}, HEADS),
    ("roberta", "Roberta", {**SIZES, **INNER, "type_vocab_size": 1}, HEADS),
    ("roberta+xlm", "XLMRoberta", {**SIZES, **INNER}, {"masked_lm": "ForMaskedLM"}),
    ("roberta+camembert", "Camembert", {**SIZES, **INNER}, {"masked_lm": "ForMaskedLM"}),
    ("distilbert", "DistilBert", {**SIZES, "hidden_dim": 28}, HEADS),
    (
        "gpt2",
        "GPT2",
        {**SIZES, "bos_token_id": 1, "eos_token_id": 2},
        {**HEADS, "causal_lm": "LMHeadModel"},
    ),
    ("llama", "Llama", {**SIZES, **GROUPED}, LM),
    (
        "llama+tied",
        "Llama",
        {**SIZES, **GROUPED, "tie_word_embeddings": True, "rope_theta": 500.0},
        LM,
    ),
    ("llama+mistral", "Mistral", {**SIZES, **GROUPED}, LM),
    ("llama+qwen2", "Qwen2", {**SIZES, **GROUPED, "tie_word_embeddings": True}, LM),
    ("t5", "T5", T5, {"base": "Model", "generation": "ForConditionalGeneration"}),
    (
        "vit",
        "ViT",
        {**SIZES, **INNER, "image_size": 12, "patch_size": 4},
        {"base": "Model", "classification": "ForImageClassification"},
    ),
    (
        "resnet+transformers",
        "ResNet",
        {"depths": [2, 2, 2, 2], "layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]},
        {"classification": "ForImageClassification"},
    ),
    (
        "resnet+v1",
        "ResNet",
        {"downsample_in_bottleneck": True, "downsample_in_first_stage": False},
        {"classification": "ForImageClassification"},
    ),
]
for family, prefix, sizes, heads in FAMILIES:
    for head, suffix in heads.items():
        if hasattr(transformers, prefix + suffix):
            labels = {"num_labels": 3} if "Classification" in suffix else {}
            config = getattr(transformers, f"{prefix}Config")(**sizes, **labels)
            save(f"{family}.{head}", getattr(transformers, prefix + suffix)(config))

gated = transformers.T5ForConditionalGeneration(
    transformers.T5Config(**T5, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
)
gated.lm_head.weight = torch.nn.Parameter(gated.lm_head.weight.detach().clone())  # as in Flan-T5
gated.config.tie_word_embeddings = False
save("t5+gated.generation", gated)
mt5 = transformers.MT5ForConditionalGeneration(transformers.MT5Config(**T5))
mt5.lm_head.weight = torch.nn.Parameter(mt5.lm_head.weight.detach().clone())  # as published
mt5.config.tie_word_embeddings = False
save("t5+mt5.generation", mt5)
bart = transformers.BartConfig(
    **{f"{side}_{size}": n for side in ("encoder", "decoder") for size, n in BART.items()},
    vocab_size=53,
    d_model=16,
    max_position_embeddings=24,
)
save("bart", transformers.BartForConditionalGeneration(bart))
convnext = transformers.ConvNextConfig(
    depths=[2] * 4, hidden_sizes=[8, 16, 32, 64], num_labels=5, layer_norm_eps=1e-6
)
save("convnext", transformers.ConvNextForImageClassification(convnext))
save("resnet.classification", timm.create_model("resnet18", num_classes=7))
save("resnet+50.classification", models.resnet50(num_classes=7))
save("resnet+next.classification", models.resnext50_32x4d(num_classes=7))
save("resnet+wide.classification", models.wide_resnet50_2(num_classes=7))
save("mobilenet_v2.base", models.mobilenet_v2(num_classes=7))
save("vgg.base", models.vgg11_bn(num_classes=7))
