"""Saves tiny random models as PaddleNLP and KerasHub save their own, with their own configs."""

import json
import sys
from pathlib import Path

import numpy as np

framework, out = sys.argv[1], Path(sys.argv[2])
random = np.random.default_rng(0)
SIZES = {"vocab_size": 53, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = {**SIZES, "intermediate_size": 28, "max_position_embeddings": 24}
SIDES = {"layers": 2, "attention_heads": 4, "ffn_dim": 28}
BART = {f"{side}_{size}": n for side in ("encoder", "decoder") for size, n in SIDES.items()}
HUB = {"vocabulary_size": 53, "num_layers": 2, "hidden_dim": 16, "intermediate_dim": 28}
GROUPED = {**HUB, "num_query_heads": 4, "num_key_value_heads": 2}


def values(shape):
    return (random.normal(0, 0.2, tuple(shape)) + (len(shape) == 1)).astype("f4")


if framework == "paddle":
    from paddlenlp import transformers

    models = {
        "Ernie": ("ErnieModel", {**TEXT, "use_task_id": True}),
        "Bart": ("BartForConditionalGeneration", {**BART, "vocab_size": 53, "d_model": 16}),
        "GPT": ("GPTForCausalLM", TEXT),
    }
    for name, (model_class, sizes) in models.items():
        model = getattr(transformers, model_class)(getattr(transformers, f"{name}Config")(**sizes))
        for parameter in model.parameters():
            parameter.set_value(values(parameter.shape))
        model.save_pretrained(str(out / name))
    (out / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nweights\n")
    transformers.ErnieTokenizer(str(out / "vocab.txt")).save_pretrained(str(out / "Ernie"))
else:
    import keras_hub

    GEMMA2 = {"use_post_ffw_norm": True, "use_post_attention_norm": True, "head_dim": 6}
    GEMMA2 |= {"use_sliding_window_attention": True, "sliding_window_size": 5}
    models = {
        "Llama": {**GROUPED, "rope_max_wavelength": 700},
        "Gemma": {**GROUPED, **GEMMA2, "query_head_dim_normalize": False},
        "Qwen3Moe": {
            **GROUPED,
            "num_experts": 5,
            "top_k": 2,
            "moe_intermediate_dim": 12,
            "head_dim": 6,
        },
    }
    for name, arguments in models.items():
        model = getattr(keras_hub.models, f"{name}Backbone")(**arguments)
        model.set_weights([values(own.shape) for own in model.weights])
        model.save_to_preset(str(out / name))
    ENCODER = {**HUB, "num_heads": 2, "max_sequence_length": 40}
    for name in ("Bert", "DistilBert"):  # a task's head lies in a file of its own
        backbone = getattr(keras_hub.models, f"{name}Backbone")(**ENCODER)
        models[name] = getattr(keras_hub.models, f"{name}TextClassifier")(backbone, num_classes=3)
        models[name].set_weights([values(own.shape) for own in models[name].weights])
        models[name].save_to_preset(str(out / name))
print("RESULT", json.dumps(list(models)))
