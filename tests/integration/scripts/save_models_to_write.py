"""Saves a small model of each label, with every parameter and buffer random, and inputs for it.

    save_models_to_write.py FOLDER [LABEL...]

With no label, it lists them: one model of each timm family, torchvision's classifiers, and
transformers' types. A type is left out if no small model of it runs on tokens, images or sound.
"""

import contextlib
import inspect
import json
import logging
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_model

from tools.catalogue.libraries import LIBRARIES, on_meta, timm, torchvision, transformers

warnings.simplefilter("ignore")
logging.disable()
torch.set_num_threads(1)
transformers.utils.logging.disable_progress_bar()
MOST_VALUES = 60_000_000  # of a transformers model that counts as small
LARGEST_SIDE = 448
VOCABULARY = 300
DEPTH = r"(num_hidden_layers|num_layers|num_decoder_layers|n_layers?|(en|de)coder_layers|depth)"
WIDTHS = {
    r"(hidden_size|d_model|n_embd|dim|embed_dim|embedding_size|emb_dim)": 64,
    r"(\w*intermediate_size|\w*ffn_dim|d_ff|hidden_dim|ffn_hidden_size)": 88,
    r"(num_attention_heads|\w+_attention_heads|n_heads?|num_heads)": 4,
    r"(head_dim|d_kv)": 16,
}
FEW = {
    "vocab_size": VOCABULARY,
    r"(num_local_experts|num_experts|n_routed_experts|moe_num_experts)": 8,
    r"(num_experts_per_tok|moe_k|moe_topk|n_group|topk_group)": 2,
}
SHALLOW = {DEPTH: 2}
SHRINKINGS = [
    {**WIDTHS, **FEW, **SHALLOW, "num_key_value_heads": 2, "image_size": 112},
    {**WIDTHS, **FEW, **SHALLOW, "num_key_value_heads": 4, "image_size": 224},
    {**WIDTHS, **FEW, "num_key_value_heads": 2},
    {**FEW, **SHALLOW},
    FEW,
]


def shrink(config, sizes):
    depth = getattr(config, "num_hidden_layers", None)
    for key, value in list(vars(config).items()):
        if isinstance(value, transformers.PreTrainedConfig):
            shrink(value, sizes)
        for pattern, size in sizes.items():
            if type(value) is int and value > size and re.fullmatch(pattern, key):
                setattr(config, key, size)
        if re.search("token_id$|^pad_index", key) and type(value) is int and value >= VOCABULARY:
            setattr(config, key, 1)
        if DEPTH in sizes and key.endswith("_types") and len(value or ()) == depth:
            setattr(config, key, [value[0], value[-1]][: min(depth, 2)])


def randomised(model):
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if not tensor.is_floating_point():
                continue
            noise = torch.randn(tensor.shape, generator=generator)
            if tensor.squeeze().dim() > 1:
                tensor.copy_(0.8 * noise * tensor[0].numel() ** -0.5)
            elif re.search("weight|gamma|scale|gain|var|original0", name.rpartition(".")[2]):
                tensor.copy_((0.9 + 0.1 * noise).abs())
            else:
                tensor.add_(0.1 * noise)
    return model.eval()


def runs(model, inputs):
    tensors = {name: torch.from_numpy(values) for name, values in inputs.items()}
    with contextlib.suppress(Exception), torch.no_grad():
        results = [model(**tensors) for _ in range(2)]
        first, second = (next(iter(own.values())) for own in results)
        return bool(first.isfinite().all()) and torch.equal(first, second)
    return False


def inputs_for(model):
    random, config = np.random.default_rng(0), model.config
    takes = inspect.signature(model.forward).parameters
    tokens = {
        "input_ids": random.integers(3, 30, (2, 12)),
        "attention_mask": np.ones((2, 12), "i8"),
    }
    tokens["attention_mask"][1, 9:] = 0
    vision = getattr(config, "vision_config", None) or config
    side = getattr(vision, "image_size", None) or 64
    sides = side if isinstance(side, (list, tuple)) else (side, side)
    bins = getattr(config, "num_mel_bins", None) or getattr(config, "input_feat_per_channel", 80)
    frames = 2 * getattr(config, "max_source_positions", 32)
    picture = (2, getattr(vision, "num_channels", 3), *sides)
    shapes = {
        "pixel_values": [picture] if max(sides) <= LARGEST_SIDE else [],
        "input_values": [(2, 4000), (2, 1, 4000), (2, getattr(config, "max_length", 0), bins)],
        "input_features": [(2, 64, bins), (2, bins, frames), (2, 64, 160)],
    }
    media = [{n: random.standard_normal(s, "f4")} for n in shapes for s in shapes[n] if n in takes]
    choices = [*media, *({**tokens, **own} for own in media[:1]), tokens]
    for choice in choices[::-1] if model.main_input_name == "input_ids" else choices:
        if config.is_encoder_decoder and "decoder_input_ids" in takes:
            choice = {**choice, "decoder_input_ids": random.integers(3, 30, (2, 7))}
        yield {name: values for name, values in choice.items() if name in takes}


def save_transformers(model_type, folder):
    builders = LIBRARIES["transformers"].builders(model_type)
    usual = "CausalLM|ConditionalGeneration|MaskedLM|LMHead|ImageClassification$|CTC"
    builders.sort(key=lambda own: not re.search(usual, own[0].__name__))
    for _, build in builders[:2]:
        for sizes in SHRINKINGS:
            with contextlib.suppress(Exception):
                large = on_meta(build)
                shrink(config := type(large.config).from_dict(large.config.to_dict()), sizes)
                config = type(config).from_dict(config.to_dict())
                if on_meta(lambda: type(large)(config)).num_parameters() > MOST_VALUES:  # noqa: B023
                    continue
                model = randomised(type(large)(config))
                inputs = next(own for own in inputs_for(model) if runs(model, own))
                model.generation_config = transformers.GenerationConfig()
                model.save_pretrained(folder)
                np.savez(f"{folder}.npz", **inputs)
                return {"inputs": f"{folder}.npz"}
    return None


def size_of(name):
    return sum(own.numel() for own in on_meta(lambda: timm.create_model(name)).parameters())


def save_timm(family, folder):
    """The family's model is the smallest of those whose names say that they are small."""
    names = timm.list_models(module=family)
    small = [own for own in names if re.search("tiny|nano|atto|small|_[st]|b0|18|0[0-5]", own)]
    name = min((small or names)[:4], key=size_of)
    model = randomised(timm.create_model(name))
    stated = model.pretrained_cfg
    save_model(model, folder / "model.safetensors")
    for shape in ((3, 96, 96), stated["input_size"])[stated["fixed_input_size"] :]:
        with contextlib.suppress(Exception), torch.no_grad():
            model(torch.zeros(2, *shape))
            break
    return {"source_model": f"timm:{name}", "input_shape": ",".join(map(str, (2, *shape)))}


def save_torchvision(name, folder):
    model = randomised(torchvision.models.get_model(name))
    save_model(model, folder / "model.safetensors")
    side = 299 if "inception" in name else 224 if "vit" in name else 96
    return {"source_model": f"torchvision.models:{name}", "input_shape": f"2,3,{side},{side}"}


def labels():
    return [
        *(f"timm/{family}" for family in timm.list_modules()),
        *(f"torchvision/{name}" for name in torchvision.models.list_models(torchvision.models)),
        *(f"transformers/{model_type}" for model_type in LIBRARIES["transformers"].types()),
    ]


out, results = Path(sys.argv[1]), {}
for label in sys.argv[2:]:
    library, name = label.split("/")
    (out / label).mkdir(parents=True, exist_ok=True)
    results[label] = globals()[f"save_{library}"](name, out / label)
print("RESULT", json.dumps(results or labels()))
