"""What a Megatron checkpoint says of itself, in the `args` that it was trained with."""

from typing import Any

from ...common.records import Json
from ...tensors import tree
from ...tensors.tensor import Tensor

# Its arguments that tell the model, under the keys that transformers has for them.
_KEYS = {
    "hidden_size": "hidden_size", "num_layers": "num_hidden_layers",
    "num_attention_heads": "num_attention_heads", "norm_epsilon": "norm_epsilon",
    "layernorm_epsilon": "norm_epsilon", "max_position_embeddings": "max_position_embeddings",
    "tensor_model_parallel_size": "tensor_parallel_degree",
    "pipeline_model_parallel_size": "pipeline_parallel_degree",
}  # fmt: skip
# Where one of these is switched on, it is listed under its own name, and a conversion stops at it.
_SWITCHES = (
    "apply_layernorm_1p", "layernorm_zero_centered_gamma", "squared_relu", "quick_geglu",
    "apply_residual_connection_post_layernorm", "rotary_seq_len_interpolation_factor",
    "use_rope_scaling", "rotary_interleaved", "window_size", "no_rope_freq", "qk_l2_norm",
    "use_mup", "softmax_scale", "glu_linear_offset", "activation_func_clamp_value", "mrope_section",
    "attention_output_gate", "multi_latent_attention", "experimental_attention_variant",
    "hybrid_override_pattern", "hybrid_layer_pattern", "final_logit_softcapping",
)  # fmt: skip
# And so is one of these, where it has another value than those that the layouts compute with.
_CHOICES = {
    "position_embedding_type": ("rope", "learned_absolute"),
    "softmax_type": ("vanilla",),
    "rope_type": ("rope",),
}


def is_megatron(root: Any) -> bool:
    """Whether a file's tree is one of its checkpoints."""
    has_keys = isinstance(root, dict) and {"args", "checkpoint_version", "model"} <= root.keys()
    return has_keys and isinstance(root["args"], dict)


def config_of(root: Any) -> Json:
    """Its settings, as a layout reads them."""
    arguments = root["args"]
    config = {
        key: arguments[config_key]
        for config_key, key in _KEYS.items()
        if arguments.get(config_key) is not None
    }
    config.update({switche: arguments[switche] for switche in _SWITCHES if arguments.get(switche)})
    for name, usual in _CHOICES.items():
        if arguments.get(name) not in (None, *usual):
            config[f"megatron_{name}"] = str(arguments[name])
    kind = arguments.get("position_embedding_type")
    if kind in ("rope", "yarn") or (
        kind is None and arguments.get("use_rotary_position_embeddings")
    ):
        config["rope_theta"] = float(arguments.get("rotary_base") or 10000)
        config["partial_rotary_factor"] = arguments.get("rotary_percent", 1.0)
        config["hidden_act"] = "silu" if arguments.get("swiglu") else "gelu"
    else:  # its fused kernel approximates, as GPT-2 does
        is_tanh = arguments.get("openai_gelu") or arguments.get("bias_gelu_fusion")
        config["activation_function"] = "gelu_new" if is_tanh else "gelu"
        if arguments.get("add_position_embedding") is False:
            config["megatron_position_embedding_type"] = "none"
    if root["checkpoint_version"] < 2:  # its heads lay in another order
        config["checkpoint_version_before_2"] = True
    return {
        key: value
        for key, value in config.items()
        if isinstance(value, (int, float, str, tuple, list))
    }


def tensors_of(root: Any, label: str) -> dict[str, Tensor]:
    """Its model's, without the state of Transformer Engine's kernels."""
    tensors = tree.tensors(root["model"], label)
    return {name: tensor for name, tensor in tensors.items() if not name.endswith("_extra_state")}
