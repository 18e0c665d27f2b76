"""A model's settings as GGUF's metadata, and that metadata as a config in transformers' dialect."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...common.lazy import Array, np
from ...common.records import Config, Json
from .header import ARRAY, FLOAT32, STRING, UINT32, MetadataEntry

# llama.cpp's name for each model type. Read back, the first type of a name is taken.
ARCHITECTURES = {
    "llama": "llama", "mistral": "llama", "mixtral": "llama", "qwen2": "qwen2", "qwen3": "qwen3",
    "qwen2_moe": "qwen2moe", "qwen3_moe": "qwen3moe", "gemma": "gemma", "gemma2": "gemma2",
    "gemma3_text": "gemma3",
}  # fmt: skip
ROPE_FACTORS = "rope_freqs.weight"  # Llama 3's scaling, as a divisor for each frequency
_LLAMA3 = "weightferry.rope.llama3"  # what made those, which llama.cpp has no keys for
_LLAMA3_KEYS = ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings")
_SCALED_BY_HIDDEN_SIZE = {"gemma2": 46, "gemma3": 62}  # llama.cpp tells the 27B by its depth


class _MetadataKey(NamedTuple):
    """One setting under its three names."""

    metadata: str  # below the architecture's name
    setting: str  # in our mappings
    config: str
    type: int = UINT32


_KEYS = (
    _MetadataKey("block_count", "layers", "num_hidden_layers"),
    _MetadataKey("context_length", "max_position_embeddings", "max_position_embeddings"),
    _MetadataKey("embedding_length", "hidden", "hidden_size"),
    _MetadataKey("feed_forward_length", "inner", "intermediate_size"),
    _MetadataKey("vocab_size", "vocab", "vocab_size"),
    _MetadataKey("attention.head_count", "heads", "num_attention_heads"),
    _MetadataKey("attention.head_count_kv", "kv_heads", "num_key_value_heads"),
    _MetadataKey("attention.key_length", "head_size", "head_dim"),
    _MetadataKey("attention.value_length", "head_size", "head_dim"),
    _MetadataKey("attention.layer_norm_rms_epsilon", "epsilon", "rms_norm_eps", FLOAT32),
    _MetadataKey("rope.freq_base", "rope_theta", "rope_theta", FLOAT32),
    _MetadataKey("expert_used_count", "num_experts_per_tok", "num_experts_per_tok"),
    _MetadataKey(
        "expert_shared_feed_forward_length", "shared_inner", "shared_expert_intermediate_size"
    ),
)
_GEMMA = (
    _MetadataKey("attention.sliding_window", "sliding_window", "sliding_window"),
    _MetadataKey("attention.sliding_window_pattern", "window_pattern", "sliding_window_pattern"),
    _MetadataKey(
        "attn_logit_softcapping", "attn_logit_softcapping", "attn_logit_softcapping", FLOAT32
    ),
    _MetadataKey(
        "final_logit_softcapping", "final_logit_softcapping", "final_logit_softcapping", FLOAT32
    ),
)
_EXPERTS = (
    _MetadataKey("expert_count", "experts", "num_experts"),
    _MetadataKey("expert_feed_forward_length", "inner", "moe_intermediate_size"),
)
_OWN_KEYS = {
    "llama": (_MetadataKey("expert_count", "experts", "num_local_experts"),),
    "qwen2moe": _EXPERTS,
    "qwen3moe": _EXPERTS,
    "gemma2": _GEMMA,
    "gemma3": (
        *_GEMMA,
        _MetadataKey("rope.freq_base", "global_theta", "rope_theta", FLOAT32),
        _MetadataKey("rope.freq_base_swa", "local_theta", "rope_local_base_freq", FLOAT32),
    ),
}
# What llama.cpp takes where the metadata is silent, and transformers would take something else.
_IMPLIED: dict[str, Json] = {"qwen3moe": {"norm_topk_prob": True}}
# The other keys that a reader may meet, none of which changes what these models compute.
_HARMLESS = ("rope.scaling.finetuned",)


def _keys(architecture: str) -> tuple[_MetadataKey, ...]:
    return *_KEYS, *_OWN_KEYS.get(architecture, ())


def metadata_of(architecture: str, settings: Config) -> dict[str, MetadataEntry]:
    """`settings` are the sizes and options of a model, under our mappings' names."""
    # llama.cpp insists on a length, and only warns of texts that are longer.
    settings = {
        **settings,
        "max_position_embeddings": settings.get("max_position_embeddings") or 2048,
    }
    entries = {
        key.metadata: MetadataEntry(settings[key.setting], key.type)
        for key in _keys(architecture)
        if settings.get(key.setting) is not None
    }
    entries["rope.dimension_count"] = entries["attention.key_length"]
    kind, extra = settings.get("rope_type"), {}
    if kind in ("linear", "yarn"):
        entries["rope.scaling.type"] = MetadataEntry(kind, STRING)
        entries["rope.scaling.factor"] = MetadataEntry(settings["rope_factor"], FLOAT32)
        if positions := settings.get("rope_positions"):
            entries["rope.scaling.original_context_length"] = MetadataEntry(positions, UINT32)
    elif kind == "llama3":
        names = ("rope_factor", "rope_low_factor", "rope_high_factor", "rope_positions")
        extra[_LLAMA3] = MetadataEntry([float(settings[name]) for name in names], ARRAY, FLOAT32)
    return {**{f"{architecture}.{key}": entry for key, entry in entries.items()}, **extra}


def rope_factors(metadata: Mapping[str, MetadataEntry], architecture: str) -> Array | None:
    """The tensor that goes with what `metadata_of` gave, if any."""
    if _LLAMA3 not in metadata:
        return None
    size, theta = (
        metadata[f"{architecture}.{k}"].value for k in ("attention.key_length", "rope.freq_base")
    )
    return _llama3_factors(size, theta, *metadata[_LLAMA3].value)


def _llama3_factors(
    head_size: int, theta: float, factor: float, low: float, high: float, positions: float
) -> Array:
    """1 for a frequency that turns often within the trained length, `factor` for a slow one."""
    turns = positions / (2 * np.pi * theta ** (np.arange(0, head_size, 2) / head_size))
    fast = np.clip((turns - low) / (high - low), 0, 1) if high != low else (turns > high) * 1.0
    factors: Array = (1 / ((1 - fast) / factor + fast)).astype("f4")
    return factors


def _plain(entry: MetadataEntry) -> Any:
    """A float32 as it was typed: 1e-06, and not 9.999999974752427e-07."""
    return float(str(np.float32(entry.value))) if entry.type == FLOAT32 else entry.value


def config_of(metadata: Mapping[str, MetadataEntry], factors: Array | None) -> Json:
    """A key that nothing explains keeps its name, so that a conversion warns of it."""
    architecture = str(metadata["general.architecture"].value)
    start = f"{architecture}."
    stated = {k.removeprefix(start): _plain(e) for k, e in metadata.items() if k.startswith(start)}
    types = [kind for kind, name in ARCHITECTURES.items() if name == architecture]
    config: Json = {
        "model_type": "mixtral" if stated.get("expert_count") and types[1:] else types[0]
    }
    config.update(_IMPLIED.get(architecture, {}))
    known = _keys(architecture)
    config.update({key.config: stated[key.metadata] for key in known if key.metadata in stated})
    config.setdefault("head_dim", config["hidden_size"] // config["num_attention_heads"])
    config.setdefault("rope_theta", 10000.0)
    if architecture == "gemma3":  # with no window, no block has the local rotary base either
        config.setdefault("sliding_window_pattern", 6 if config.get("sliding_window") else 1)
    if architecture in _SCALED_BY_HIDDEN_SIZE:
        is_27b = config["num_hidden_layers"] == _SCALED_BY_HIDDEN_SIZE[architecture]
        shared_out = config["hidden_size"] // config["num_attention_heads"]
        config["query_pre_attn_scalar"] = shared_out if is_27b else config["head_dim"]
    if stated.pop("rope.dimension_count", config["head_dim"]) != config["head_dim"]:
        config["rotates_only_a_part"] = True
    if scaling := _rope_scaling(stated, config, metadata.get(_LLAMA3), factors):
        config["rope_scaling"] = scaling
    explained = {*_HARMLESS, *(key.metadata for key in known)}
    return {**config, **{key: value for key, value in stated.items() if key not in explained}}


def _rope_scaling(
    settings: Json, config: Config, stated: MetadataEntry | None, factors: Array | None
) -> Json:
    """Takes its keys out of `own`."""
    kind, factor = (
        settings.pop("rope.scaling.type", "linear"),
        settings.pop("rope.scaling.factor", 0),
    )
    positions = settings.pop("rope.scaling.original_context_length", None)
    if factors is not None:
        numbers = stated.value if stated else (round(float(factors.max()), 3), 1.0, 4.0, 8192)
        made = _llama3_factors(config["head_dim"], config["rope_theta"], *numbers)
        if made.shape != factors.shape or not np.allclose(made, factors, rtol=1e-4):
            return {"rope_type": f"the factors in {ROPE_FACTORS}"}
        scaling = dict(
            zip(
                _LLAMA3_KEYS,
                (*(_plain(MetadataEntry(n, FLOAT32)) for n in numbers[:3]), int(numbers[3])),
            )
        )
        return {"rope_type": "llama3", **scaling}
    if kind == "none" or factor in (0, 1):
        return {}
    original = (
        {"original_max_position_embeddings": positions} if positions and kind == "yarn" else {}
    )
    return {"rope_type": kind, "factor": factor, **original}
