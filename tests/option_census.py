"""Each setting that changes a model's function, against each library that is a target.

A cell is right if the real models agree, or if the conversion warns and `forward` does not pass.
"""

import json
import os

from judges import OUTPUTS

import converter
from converter.registry.index import Registry

REGISTRY = Registry()
# Values that move the outputs of a tiny random model by far more than the tolerance.
ENCODER = [
    {"hidden_act": "relu"},
    {"hidden_act": "gelu_new"},
    {"hidden_act": "swish"},
    {"layer_norm_eps": 0.001},
]
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8,
}
DECODER = [
    {"hidden_act": "gelu"},
    {"rms_norm_eps": 0.05},
    {"rope_parameters": {"rope_type": "default", "rope_theta": 50.0}},
    {"rope_parameters": {**LLAMA3, "rope_theta": 500.0}},
    {"rope_parameters": None, "rope_scaling": LLAMA3, "rope_theta": 500.0},
    {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}},
    {"rope_parameters": None, "rope_scaling": {"type": "linear", "factor": 4.0}},
    {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 500.0}},
]
CHANGES = {
    "bert": [*ENCODER, {"is_decoder": True}],
    "albert": [{"hidden_act": "gelu"}, *ENCODER[::3]],
    "electra": [*ENCODER, {"is_decoder": True}],
    "roberta": [*ENCODER, {"is_decoder": True}, {"pad_token_id": 2}],
    "distilbert": [{"activation": "relu"}, {"activation": "gelu_new"}],
    "gpt2": [
        {"activation_function": "relu"},
        {"activation_function": "gelu"},
        {"layer_norm_epsilon": 0.05},
        {"scale_attn_weights": False},
        {"scale_attn_by_inverse_layer_idx": True},
    ],
    "llama": DECODER,
    "llama+mistral": [*DECODER[:4], {"sliding_window": 4}, {"sliding_window": None}],
    "llama+qwen2": [
        *DECODER[:4],
        {
            "use_sliding_window": True,
            "sliding_window": 4,
            "max_window_layers": 0,
            "layer_types": None,
        },
    ],
    "t5": [
        {"layer_norm_epsilon": 0.05},
        {"relative_attention_max_distance": 20, "relative_attention_num_buckets": 32},
        {"feed_forward_proj": "silu", "dense_act_fn": "silu"},
        {"scale_decoder_outputs": False},
    ],
    "t5+gated": [
        {"feed_forward_proj": "gated-silu", "dense_act_fn": "silu"},
        {"dense_act_fn": "gelu"},
        {"tie_word_embeddings": True, "scale_decoder_outputs": False},
    ],
    "vit": [*ENCODER[::3], {"pooler_act": "relu"}],
    "resnet+transformers": [{"hidden_act": "silu"}],
}
# The heads of the saved models, where they are not all of the architecture's.
HEADS = {"t5+gated": ["generation"], "resnet+transformers": ["classification"]}


def cells():
    for family, changes in CHANGES.items():
        for layout in REGISTRY.layouts(family.partition("+")[0]):
            for head in HEADS.get(family, layout.heads):
                has_model = head in layout.heads and layout.variant(head, {}).document.get("model")
                is_foreign = (family, layout.name) == ("llama+qwen2", "kerashub")  # it has no bias
                if has_model and not is_foreign and not layout.name.startswith("transformers"):
                    yield from ((f"{family}.{head}", layout.name, change) for change in changes)


def outcome(models, folder, model, layout, change):
    """("agrees", "warned" or "wrong"; the report)."""
    family, _, head = model.partition(".")
    source = folder / "source"
    source.mkdir(parents=True)
    os.link(models / model / "pytorch_model.bin", source / "pytorch_model.bin")
    config = json.loads((models / model / "config.json").read_text()) | change
    (source / "config.json").write_text(json.dumps(config))
    own = REGISTRY.layout(family.partition("+")[0], layout)
    name, to = OUTPUTS[own.convention.name]
    output = f"{folder}/out/" if own.document.get("writes_config") else folder / name
    flags = {"layout": layout, "set": {"head": head}}
    warnings = converter.convert(source, output, to, **flags).warnings
    report = converter.verify(source, output, **flags)
    forward = report.levels["forward"]
    if report.ok and forward["status"] == "passed":
        return "agrees", str(report)
    known = [warning for warning in warnings if "--harmless" not in warning]
    is_warned = report.ok and any(warning in forward["summary"] for warning in known)
    return "warned" if is_warned else "wrong", str(report)
