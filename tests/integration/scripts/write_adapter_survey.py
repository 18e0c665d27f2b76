"""PEFT's options on transformers' model types.

`write FOLDER CASE...` saves a base and its adapter for each case, with what `merge_and_unload`
makes of them. `judge FOLDER CASE...` loads each case's `out` and says how it differs from that.
"""

import json
import logging
import sys
import warnings
from pathlib import Path

import torch
import transformers
from tiny_models import randomised

sys.modules["gptqmodel"] = None  # PEFT would want optimum beside it
import peft  # noqa: E402

warnings.simplefilter("ignore")
logging.disable()
torch.set_num_threads(1)
transformers.utils.logging.disable_progress_bar()

TOKENS = 50
SIZES = {
    "vocab_size": TOKENS,
    "hidden_size": 32,
    "d_model": 32,
    "embedding_size": 32,
    "dim": 32,
    "embed_dim": 32,
    "out_hidden_size": 32,
    "head_dim": 8,
    "d_kv": 8,
    "rotary_dim": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "num_heads": 4,
    "image_size": 28,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "patch_size": 14,
    "num_local_experts": 3,
    "num_experts": 3,
    "num_experts_per_tok": 2,
    "mm_tokens_per_image": 4,
    "moe_intermediate_size": 16,
    "decoder_vocab_size": TOKENS,
    "pooler_hidden_size": 32,
    **dict.fromkeys(
        (
            "intermediate_size",
            "ffn_dim",
            "d_ff",
            "hidden_dim",
            "encoder_ffn_dim",
            "decoder_ffn_dim",
            "shared_expert_intermediate_size",
            "word_embed_proj_dim",
        ),
        48,
    ),
    **dict.fromkeys(
        (
            "num_hidden_layers",
            "num_layers",
            "num_decoder_layers",
            "encoder_layers",
            "decoder_layers",
            "depth",
        ),
        2,
    ),
}


def small(settings):
    for key, value in settings.items():
        if isinstance(value, dict):
            small(value)
        elif type(value) is int and ("token_id" in key or "token_index" in key):
            settings[key] = min(value, 1)
        elif key in ("out_features", "out_indices"):
            settings[key] = None
        elif key == "layer_types" and value:
            settings[key] = value[:2]
        elif type(value) is int:
            settings[key] = SIZES.get(key, value)
    return settings


def built(class_name):
    model_class = getattr(transformers, class_name)
    usual = model_class.config_class()
    settings = small(usual.to_dict())
    for key, size in SIZES.items():
        if key in usual.attribute_map and type(getattr(usual, key, None)) is int:
            settings[usual.attribute_map[key]] = size
    return randomised(model_class(model_class.config_class.from_dict(settings)))


def name_of(model, module):
    return next(name for name, own in model.named_modules() if own is module)


def options_for(option, model):
    """Return LoraConfig's arguments. Some options change the model first, as their users do."""
    if "tokens" in option:
        model.resize_token_embeddings(TOKENS + 6, mean_resizing=False)
    if option == "experts":
        stacks = [n for n, own in model.named_parameters() if own.ndim == 3 and "expert" in n]
        targets = sorted({".".join(name.split(".")[-2:]) for name in stacks})
        return {"target_modules": ["q_proj"], "target_parameters": targets}
    if option in ("linear", "tokens", "task"):
        return {
            "target_modules": "all-linear",
            "task_type": "SEQ_CLS" if option == "task" else None,
        }
    if option == "biases":
        has_classifier = hasattr(model, "classifier")
        copies = ["classifier"] if has_classifier else None
        return {"target_modules": "all-linear", "bias": "all", "modules_to_save": copies}
    table = name_of(model, model.get_input_embeddings())
    head = name_of(model, model.get_output_embeddings())
    linear = next(
        n
        for n, own in model.named_modules()
        if "Linear" in type(own).__name__ or "Conv1D" in type(own).__name__
    )
    return {"target_modules": [linear]} | {
        "copied head": {"modules_to_save": [head]},
        "copied table": {"modules_to_save": [table]},
        "copied tokens": {"modules_to_save": [table, head]},
        "tied tokens": {"modules_to_save": [table], "ensure_weight_tying": True},
        "tied update": {"target_modules": [table], "ensure_weight_tying": True},
        "adapted tokens": {"target_modules": [table, head]},
        "some tokens": {"trainable_token_indices": [TOKENS + 2, 3, TOKENS + 1]},
    }[option]


def loaded(class_name, option, folder, **keywords):
    if option == "task":
        auto = transformers.AutoModelForSequenceClassification
        return auto.from_pretrained(folder, **keywords)
    return getattr(transformers, class_name).from_pretrained(folder, **keywords)


def write(class_name, option, folder):
    # Old habits go with the copied tokens: a float16 base, and an adapter in a pickle.
    is_old = option == "copied tokens"
    built(class_name).to(torch.float16 if is_old else torch.float32).save_pretrained(
        folder / "base"
    )
    labels = {"num_labels": 3} if option == "task" else {}
    model = loaded(class_name, option, folder / "base", **labels)
    settings = options_for(option, model)
    if option == "task":  # a layer that the base lacks must be in the adapter
        _, info = loaded(class_name, option, folder / "base", output_loading_info=True, **labels)
        fresh = {name.rpartition(".")[0] for name in info["missing_keys"]}
        settings["modules_to_save"] = [name for name in fresh if "classifier." not in name]
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=2, lora_alpha=5, **settings))
    with torch.no_grad():
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter.add_(torch.randn(parameter.shape) * 0.1)
    resized = {"save_embedding_layers": True} if "tokens" in option else {}
    adapted.save_pretrained(folder / "adapter", safe_serialization=not is_old, **resized)
    if option == "tied update":  # merge_and_unload would add the one update once for each layer
        model.get_input_embeddings().merge()
    merged = adapted.unload() if option == "tied update" else adapted.merge_and_unload()
    torch.save(merged.state_dict(), folder / "expected.pt")
    return ""


def judge(class_name, option, folder):
    model, info = loaded(class_name, option, folder / "out", output_loading_info=True)
    strays = info["unexpected_keys"] if option != "task" else ()
    ours, theirs = model.state_dict(), torch.load(folder / "expected.pt")
    wrong = [*info["missing_keys"], *strays, *(ours.keys() ^ theirs.keys())]
    for name in ours.keys() & theirs.keys():
        first, second = ours[name].float(), theirs[name].float()
        if first.shape != second.shape or not torch.allclose(first, second, 2e-3, 3e-4):
            wrong.append(name)
    return " ".join(sorted(wrong)[:4])


action, root, *cases = sys.argv[1:]
results = {}
for case in cases:
    torch.manual_seed(0)
    try:
        results[case] = globals()[action](*case.split("/"), Path(root) / case)
    except Exception as error:
        results[case] = f"{error!r:.300}"
print("RESULT", json.dumps(results))
