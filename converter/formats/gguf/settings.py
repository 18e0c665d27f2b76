"""A model's settings as GGUF's metadata, and that metadata as a config in transformers' dialect."""

import math
from collections.abc import Mapping
from typing import Any

from ...common.lazy import Array, np
from ...common.records import Config, Json
from .header import ARRAY, FLOAT32, STRING, UINT32, MetadataEntry
from .keys import ARCHITECTURES, is_rotary, keys_of

ROPE_FACTORS = "rope_freqs.weight"  # Llama 3's scaling, as a divisor for each frequency
# Phi-3's scaling, for long contexts and for short ones.
LONG_FACTORS, SHORT_FACTORS = "rope_factors_long.weight", "rope_factors_short.weight"
_MODEL_TYPE = "weightferry.model_type"  # of a model that llama.cpp runs as a BERT
_LLAMA3 = "weightferry.rope.llama3"  # what made those, which llama.cpp has no keys for
_LLAMA3_KEYS = ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings")
_SCALED_BY_HIDDEN_SIZE = {"gemma2": 46, "gemma3": 62}  # llama.cpp tells the 27B by its depth
# What llama.cpp takes where the metadata is silent, and transformers would take something else.
_IMPLIED: dict[str, Json] = {"qwen3moe": {"norm_topk_prob": True}, "phi3": {"pad_token_id": None}}
# The other keys that a reader may meet, none of which changes what these models compute.
_HARMLESS = (
    "rope.scaling.finetuned",
    "pooling_type",
    "attention.causal",
    "classifier.output_labels",
)


def metadata_of(architecture: str, settings: Config) -> dict[str, MetadataEntry]:
    """`settings` are the sizes and options of a model, under our mappings' names."""
    # llama.cpp insists on a length, and only warns of texts that are longer.
    settings = {
        **settings,
        "max_position_embeddings": settings.get("max_position_embeddings") or 2048,
        "positions": settings.get("max_tokens") or settings.get("positions"),
    }
    entries = {
        key.metadata: MetadataEntry(settings[key.setting], key.type)
        for key in keys_of(architecture)
        if settings.get(key.setting) is not None
    }
    kind, extra = settings.get("rope_type"), {}
    if is_rotary(architecture):
        rotated = int(settings["head_size"] * (settings.get("partial_rotary_factor") or 1))
        entries["rope.dimension_count"] = MetadataEntry(rotated, UINT32)
    if settings["architecture"] == "roberta":
        extra[_MODEL_TYPE] = MetadataEntry(settings["model_type"], STRING)
    if kind == "longrope":
        trained = settings["rope_positions"]
        longer = settings["max_position_embeddings"] / trained
        scale = math.sqrt(1 + math.log(max(longer, 1)) / math.log(trained))
        entries["rope.scaling.attn_factor"] = MetadataEntry(scale, FLOAT32)
    elif kind in ("linear", "yarn"):
        entries["rope.scaling.type"] = MetadataEntry(kind, STRING)
        entries["rope.scaling.factor"] = MetadataEntry(settings["rope_factor"], FLOAT32)
        if positions := settings.get("rope_positions"):
            entries["rope.scaling.original_context_length"] = MetadataEntry(positions, UINT32)
    elif kind == "llama3":
        names = ("rope_factor", "rope_low_factor", "rope_high_factor", "rope_positions")
        extra[_LLAMA3] = MetadataEntry([float(settings[name]) for name in names], ARRAY, FLOAT32)
    return {**{f"{architecture}.{key}": entry for key, entry in entries.items()}, **extra}


def rope_factors(
    metadata: Mapping[str, MetadataEntry], architecture: str, settings: Config
) -> dict[str, Array]:
    """The tensors that go with what `metadata_of` gave."""
    if settings.get("rope_type") == "longrope":
        lists = {LONG_FACTORS: "rope_long_factors", SHORT_FACTORS: "rope_short_factors"}
        return {name: np.array(list(settings[key]), "f4") for name, key in lists.items()}
    if _LLAMA3 not in metadata:
        return {}
    size, theta = (
        metadata[f"{architecture}.{k}"].value for k in ("attention.key_length", "rope.freq_base")
    )
    return {ROPE_FACTORS: _llama3_factors(size, theta, *metadata[_LLAMA3].value)}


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


def config_of(metadata: Mapping[str, MetadataEntry], factors: Mapping[str, Array]) -> Json:
    """A key that nothing explains keeps its name, so that a conversion warns of it."""
    architecture = str(metadata["general.architecture"].value)
    start = f"{architecture}."
    stated = {k.removeprefix(start): _plain(e) for k, e in metadata.items() if k.startswith(start)}
    types = [kind for kind, name in ARCHITECTURES.items() if name == architecture]
    config: Json = {
        "model_type": "mixtral" if stated.get("expert_count") and types[1:] else types[0]
    }
    config.update(_IMPLIED.get(architecture, {}))
    known = keys_of(architecture)
    config.update({key.config: stated[key.metadata] for key in known if key.metadata in stated})
    if is_rotary(architecture):
        _add_rotary(architecture, stated, config, metadata.get(_LLAMA3), factors)
    if labels := stated.get("classifier.output_labels"):
        config["id2label"] = {str(number): label for number, label in enumerate(labels)}
    if _MODEL_TYPE in metadata:  # its table of positions starts with two more rows
        config["model_type"] = str(metadata[_MODEL_TYPE].value)
        config["max_position_embeddings"] += 2
        config["pad_token_id"] = 1
    explained = {*_HARMLESS, *(key.metadata for key in known)}
    return {**config, **{key: value for key, value in stated.items() if key not in explained}}


def _add_rotary(
    architecture: str,
    stated: Json,
    config: Json,
    llama3: MetadataEntry | None,
    factors: Mapping[str, Array],
) -> None:
    """Complete the config of a model like Llama. The keys that this reads leave `stated`."""
    config.setdefault("head_dim", config["hidden_size"] // config["num_attention_heads"])
    config.setdefault("rope_theta", 10000.0)
    if architecture == "gemma3":  # with no window, no block has the local rotary base either
        config.setdefault("sliding_window_pattern", 6 if config.get("sliding_window") else 1)
    if architecture in _SCALED_BY_HIDDEN_SIZE:
        is_27b = config["num_hidden_layers"] == _SCALED_BY_HIDDEN_SIZE[architecture]
        shared_out = config["hidden_size"] // config["num_attention_heads"]
        config["query_pre_attn_scalar"] = shared_out if is_27b else config["head_dim"]
    if (rotated := stated.pop("rope.dimension_count", config["head_dim"])) != config["head_dim"]:
        config["partial_rotary_factor"] = rotated / config["head_dim"]
    if factors.keys() >= {LONG_FACTORS, SHORT_FACTORS}:
        lists = {"long_factor": factors[LONG_FACTORS], "short_factor": factors[SHORT_FACTORS]}
        numbers = {key: [float(str(n)) for n in values] for key, values in lists.items()}
        config["rope_scaling"] = {"rope_type": "longrope", **numbers}
        stated.pop("rope.scaling.attn_factor", None)  # it follows from the two lengths
    elif scaling := _rope_scaling(stated, config, llama3, factors.get(ROPE_FACTORS)):
        config["rope_scaling"] = scaling
    if architecture == "phi3":  # its converter notes a window that llama.cpp does not apply
        config["sliding_window"] = stated.pop("attention.sliding_window", None) or None


def _rope_scaling(
    settings: Json, config: Config, stated: MetadataEntry | None, factors: Array | None
) -> Json:
    """Takes its keys out of `settings`."""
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
