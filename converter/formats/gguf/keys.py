"""For each of llama.cpp's architectures: its metadata's keys, and our names for those settings."""

from typing import NamedTuple

from .header import FLOAT32, UINT32

# llama.cpp's name for each model type. Read back, the first type of a name is taken.
ARCHITECTURES = {
    "llama": "llama", "mistral": "llama", "mixtral": "llama", "qwen2": "qwen2", "qwen3": "qwen3",
    "qwen2_moe": "qwen2moe", "qwen3_moe": "qwen3moe", "gemma": "gemma", "gemma2": "gemma2",
    "gemma3_text": "gemma3", "phi3": "phi3", "gpt2": "gpt2", "t5": "t5", "bert": "bert",
    "roberta": "bert",
}  # fmt: skip


class MetadataKey(NamedTuple):
    """One setting under its three names."""

    metadata: str  # below the architecture's name
    setting: str  # in our mappings
    config: str
    type: int = UINT32


_ROTARY = (
    MetadataKey("block_count", "layers", "num_hidden_layers"),
    MetadataKey("context_length", "max_position_embeddings", "max_position_embeddings"),
    MetadataKey("embedding_length", "hidden", "hidden_size"),
    MetadataKey("feed_forward_length", "inner", "intermediate_size"),
    MetadataKey("vocab_size", "vocab", "vocab_size"),
    MetadataKey("attention.head_count", "heads", "num_attention_heads"),
    MetadataKey("attention.head_count_kv", "kv_heads", "num_key_value_heads"),
    MetadataKey("attention.key_length", "head_size", "head_dim"),
    MetadataKey("attention.value_length", "head_size", "head_dim"),
    MetadataKey("attention.layer_norm_rms_epsilon", "epsilon", "rms_norm_eps", FLOAT32),
    MetadataKey("rope.freq_base", "rope_theta", "rope_theta", FLOAT32),
    MetadataKey("expert_used_count", "num_experts_per_tok", "num_experts_per_tok"),
    MetadataKey(
        "expert_shared_feed_forward_length", "shared_inner", "shared_expert_intermediate_size"
    ),
)
_GEMMA = (
    MetadataKey("attention.sliding_window", "sliding_window", "sliding_window"),
    MetadataKey("attention.sliding_window_pattern", "window_pattern", "sliding_window_pattern"),
    MetadataKey(
        "attn_logit_softcapping", "attn_logit_softcapping", "attn_logit_softcapping", FLOAT32
    ),
    MetadataKey(
        "final_logit_softcapping", "final_logit_softcapping", "final_logit_softcapping", FLOAT32
    ),
)
_EXPERTS = (
    MetadataKey("expert_count", "experts", "num_experts"),
    MetadataKey("expert_feed_forward_length", "inner", "moe_intermediate_size"),
)
_OWN_KEYS = {
    "llama": (MetadataKey("expert_count", "experts", "num_local_experts"),),
    "qwen2moe": _EXPERTS,
    "qwen3moe": _EXPERTS,
    "phi3": (
        MetadataKey(
            "rope.scaling.original_context_length",
            "rope_positions",
            "original_max_position_embeddings",
        ),
    ),
    "gemma2": _GEMMA,
    "gemma3": (
        *_GEMMA,
        MetadataKey("rope.freq_base", "global_theta", "rope_theta", FLOAT32),
        MetadataKey("rope.freq_base_swa", "local_theta", "rope_local_base_freq", FLOAT32),
    ),
}
_EPSILON = "attention.layer_norm_epsilon"
# These have no rotary positions, and share no keys with the others.
_OTHERS = {
    "bert": (
        MetadataKey("block_count", "layers", "num_hidden_layers"),
        MetadataKey("context_length", "positions", "max_position_embeddings"),
        MetadataKey("embedding_length", "hidden", "hidden_size"),
        MetadataKey("feed_forward_length", "inner", "intermediate_size"),
        MetadataKey("attention.head_count", "heads", "num_attention_heads"),
        MetadataKey(_EPSILON, "layer_norm_eps", "layer_norm_eps", FLOAT32),
    ),
    "gpt2": (
        MetadataKey("block_count", "layers", "n_layer"),
        MetadataKey("context_length", "positions", "n_positions"),
        MetadataKey("embedding_length", "hidden", "n_embd"),
        MetadataKey("feed_forward_length", "inner", "n_inner"),
        MetadataKey("attention.head_count", "heads", "n_head"),
        MetadataKey(_EPSILON, "layer_norm_epsilon", "layer_norm_epsilon", FLOAT32),
    ),
    "t5": (
        MetadataKey("block_count", "layers", "num_layers"),
        MetadataKey("decoder_block_count", "decoder_layers", "num_decoder_layers"),
        MetadataKey("context_length", "max_position_embeddings", "n_positions"),
        MetadataKey("embedding_length", "hidden", "d_model"),
        MetadataKey("feed_forward_length", "inner", "d_ff"),
        MetadataKey("attention.head_count", "heads", "num_heads"),
        MetadataKey("attention.key_length", "head_size", "d_kv"),
        MetadataKey("attention.value_length", "head_size", "d_kv"),
        MetadataKey(_EPSILON, "layer_norm_epsilon", "layer_norm_epsilon", FLOAT32),
        MetadataKey(
            "attention.layer_norm_rms_epsilon", "layer_norm_epsilon", "layer_norm_epsilon", FLOAT32
        ),
        MetadataKey(
            "attention.relative_buckets_count", "buckets", "relative_attention_num_buckets"
        ),
        MetadataKey("decoder_start_token_id", "first_token", "decoder_start_token_id"),
    ),
}


def is_rotary(architecture: str) -> bool:
    """Return whether an architecture is Llama, or one that is built on it."""
    return architecture not in _OTHERS


def keys_of(architecture: str) -> tuple[MetadataKey, ...]:
    """Return the keys that an architecture's files have."""
    return _OTHERS.get(architecture) or (*_ROTARY, *_OWN_KEYS.get(architecture, ()))
