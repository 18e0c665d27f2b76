"""Each setting that changes a model's function, against each library that is a target.

A cell is right if the real models agree, or if the conversion stops, and fails its check when
that is accepted.
"""

import json
import os

import converter
from converter.registry.index import Registry
from support.frameworks import OUTPUTS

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
WINDOW = {
    "use_sliding_window": True,
    "sliding_window": 4,
    "max_window_layers": 0,
    "layer_types": None,
}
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
        WINDOW,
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
    "qwen3": [*DECODER[:4], DECODER[-1], WINDOW],
    "qwen3_moe": [DECODER[2], {"num_experts_per_tok": 3}, {"norm_topk_prob": False}],
    "qwen2_moe": [DECODER[0], {"num_experts_per_tok": 3}, {"norm_topk_prob": True}],
    "mixtral": [*DECODER[:3], {"sliding_window": 4}],
    "deepseek_v3": [{"routed_scaling_factor": 1.5}, {"rope_interleave": False}, *DECODER[:2]],
    "gemma": DECODER[:3],
    "gemma2": [
        {"query_pre_attn_scalar": 4},
        {"query_pre_attn_scalar": 9},
        {"attn_logit_softcapping": 0.5},
        {"final_logit_softcapping": None},
        {"layer_types": ["full_attention"] * 2},
    ],
    "gemma3": [
        {"query_pre_attn_scalar": 4},
        {"query_pre_attn_scalar": 9},
        {"layer_types": ["full_attention"] * 7},
    ],
    "phi3": [*DECODER[:3], {"sliding_window": 4}],
    "ernie4_5": DECODER[:4],
    "bloom": [{"layer_norm_epsilon": 0.001}, {"apply_residual_connection_post_layernorm": True}],
    "opt": [{"activation_function": "gelu"}],
    "codegen": [{"rotary_dim": 2}, {"activation_function": "relu"}, {"layer_norm_epsilon": 0.001}],
    **dict.fromkeys(("ernie", "roformer", "mpnet", "deberta_v2", "megatron_bert"), ENCODER),
    "bart": [{"activation_function": "relu"}, {"scale_embedding": True}],
    "whisper": [{"activation_function": "relu"}],
    "dinov2": ENCODER[::3],
    "swin": ENCODER[::3],
}
# The heads of the saved models, where they are not all of the architecture's.
HEADS = {"t5+gated": ["generation"], "resnet+transformers": ["classification"]}


def cells():
    for family, changes in CHANGES.items():
        for layout in REGISTRY.layouts(family.partition("+")[0]):
            for head in HEADS.get(family, layout.heads):
                has_model = head in layout.heads and layout.variant(head, {}).declared.model
                if has_model and not layout.name.startswith("transformers"):
                    yield from ((f"{family}.{head}", layout.name, change) for change in changes)


def outcome(models, folder, model, layout, change):
    """("agrees", "stopped" or "wrong"; the report)."""
    family, _, head = model.partition(".")
    source = folder / "source"
    source.mkdir(parents=True)
    for file in [*(models / model).glob("*.bin"), *(models / model).glob("*.safetensors")]:
        os.link(file, source / file.name)
    config = json.loads((models / model / "config.json").read_text()) | change
    (source / "config.json").write_text(json.dumps(config))
    own = REGISTRY.layout(family.partition("+")[0], layout)
    name, to = {**OUTPUTS, "mindone": ("out/", "mindone")}[own.convention.name]
    output = f"{folder}/out/" if own.declared.writes_config else folder / name
    flags = {"layout": layout, "set": {"head": head}}
    try:
        converter.convert(source, output, to, **flags)
    except converter.MappingError as error:
        if {remark["code"] for remark in error.remarks} != {"lost-setting"}:
            return "wrong", str(error)
        converter.convert(source, output, to, accept="lost-setting", **flags)
        report = converter.verify(source, output, "weights", **flags)
        return "wrong" if report.ok else "stopped", str(report)
    if own.declared.exact_at:
        flags["input_shape"] = f"2x3x{config['image_size']}x{config['image_size']}"
    report = converter.verify(source, output, **flags)
    is_proved = report.ok and report.levels["forward"]["status"] == "passed"
    return "agrees" if is_proved else "wrong", str(report)
