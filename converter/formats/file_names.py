"""What a file's name says: whether it holds weights, and which save it is a part of."""

import re

from .shards import KERAS_SHARD, SHARD

# Copies of one model in several formats, best first.
MODEL_FILES = tuple(
    name + suffix
    for name in ("model.safetensors", "diffusion_pytorch_model.safetensors", "pytorch_model.bin",
                 "diffusion_pytorch_model.bin", "model_state.pdparams", "tf_model.h5",
                 "model.weights.h5", "flax_model.msgpack")
    for suffix in ("", ".index.json")
)  # fmt: skip
DIFFUSERS_FILES = ("diffusion_pytorch_model.safetensors", "diffusion_pytorch_model.bin")
ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin", "lora_model_state.pdparams")
ADAPTER_CONFIGS = ("adapter_config.json", "lora_config.json")
# A folder has a tokenizer if it has one of these.
VOCABULARIES = (
    "tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "spm.model", "source.spm",
    "tokenizer.model", "sentencepiece.bpe.model",
)  # fmt: skip
TOKENIZER_FILES = (
    *VOCABULARIES, "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "chat_template.jinja", "chat_template.json", "merges.txt", "bpe.codes", "normalizer.json",
    "target.spm", "tekken.json",
)  # fmt: skip
NAMED_TEMPLATES = "additional_chat_templates"  # a folder, with NAME.jinja for each
QUANTISATION_FILES = ("quantize_config.json", "quant_config.json", "hf_quant_config.json")
# The small files that belong to the model of a folder.
SIDE_FILES = (
    "config.json", "generation_config.json", "preprocessor_config.json", "processor_config.json",
    "video_preprocessor_config.json", *TOKENIZER_FILES, *ADAPTER_CONFIGS, *QUANTISATION_FILES,
    "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json",
)  # fmt: skip
PIPELINE_INDEX = "model_index.json"
PRESET_TASK, PRESET_HEAD = "task.json", "task.weights.h5"
# What a preset holds beside its backbone and its tokenizer.
PRESET_FILES = (PRESET_TASK, PRESET_HEAD, "preprocessor.json", "image_converter.json",
                "audio_converter.json")  # fmt: skip
SAVE_MARKERS = (
    "pickled_data",
    "snapshot_done",
    "model.mlir",
    ".metadata",
    "_METADATA",
)  # of a folder that is one
_WEIGHTS = re.compile(
    r".*\.(safetensors|pt|pth|bin|ckpt|pkl|pickle|pdparams|pdiparams|h5|hdf5|keras|npz|onnx|index"
    r"|gguf|msgpack|eqx|index\.json|weights\.json|tar|zip|gz|tgz)|checkpoint[-_]\d+",
    re.IGNORECASE | re.DOTALL,
)
_NOT_WEIGHTS = re.compile(r"(training_args|optimizer|scheduler|scaler|rng_state|params)[\w-]*\.\w+")
USUAL_WEIGHTS = (
    *MODEL_FILES,
    *ADAPTER_FILES,
    "model.weights.json",
    "model.onnx",
    "onnx/model.onnx",
)
# These make a set of files readable, so they are written last and removed first.
INDEXES = (".index", ".index.json", "pickled_data", "snapshot_done", "_METADATA")
# These name no other file. Anything else may, as an index or an ONNX model does.
SELF_CONTAINED = (".pt", ".pth", ".bin", ".safetensors", ".pdparams", ".h5", ".keras", ".npz",
                  ".zip", ".tar", ".msgpack", ".gz", ".tgz", ".bz2", ".xz")  # fmt: skip
WITH_PARTS = (".pdiparams", ".onnx", ".pdparams", ".gguf")  # these may have parts of the same stem
BUNDLE_PART = re.compile(r"(.*)\.(?:meta|data-\d{5}-of-\d{5})", re.DOTALL)
_PART_SUFFIXES = (".index", ".json", ".pdmodel", ".pdopt", ".pdstates", ".data")
_SUFFIX = re.compile(
    r"(\.(safetensors|pt|pth|bin|ckpt|pkl|pickle|pdparams|pdiparams|weights\.(h5|json)|h5|hdf5|keras"
    r"|npz|npy|eqx|pb|onnx|of|gguf|msgpack))?"
    r"(\.(index\.json|index|zip|tgz|tar))?(\.(gz|bz2|xz))?\Z",
    re.IGNORECASE,
)


def whole_of(name: str) -> str:
    """The name of the save that a file is a part of: a shard, an index, or TensorFlow's data."""
    if re.fullmatch(r"tensor_\d+", name):
        return "pickled_data"  # OneFlow's
    if shard := re.fullmatch(r"(.*)-\d{5}-of-\d{5}(\.[^.]*)?", name, re.DOTALL):
        return shard[1].removesuffix(".data") + (shard[2] or "")
    return re.sub(r"\.index(\.json)?\Z", "", name)


def has_weights_suffix(name: str) -> bool:
    """Whether its suffix is one that checkpoints or their archives have."""
    return bool(_WEIGHTS.fullmatch(name))


def holds_tensors(name: str) -> bool:
    """As `has_weights_suffix`, but not for an index, and also for TensorFlow's data."""
    is_index = name.endswith((".json", ".index"))
    return (has_weights_suffix(name) and not is_index) or ".data-" in name


def looks_like_weights(name: str) -> bool:
    """As `has_weights_suffix`, but not for a trainer's other files, such as `optimizer.pt`."""
    return has_weights_suffix(name) and not _NOT_WEIGHTS.fullmatch(name)


def is_part(name: str) -> bool:
    """Whether a file may belong to a save of the same stem."""
    return bool(
        SHARD.fullmatch(name) or BUNDLE_PART.fullmatch(name) or name.endswith(_PART_SUFFIXES)
    )


def stem_of(name: str) -> str:
    """A name without the suffixes of its format and its archive."""
    return _SUFFIX.sub("", name, count=1) or name


def index_of(name: str) -> str | None:
    """The index that a bundle's data or a Keras shard would have beside it."""
    if part := BUNDLE_PART.fullmatch(name):
        return f"{part[1]}.index"
    if part := KERAS_SHARD.fullmatch(name):
        return f"{part[1]}.weights.json"
    return None


def converter_file(medium: str) -> str:
    """Return the name of a preset's file that says how pictures, or sounds, go in."""
    return f"{medium}_converter.json"


def plain_name(name: str) -> str:
    """Return the name of a folder's weights that no library looks for, with the same suffix."""
    is_fixed = name.endswith(".weights.h5")  # only a preset's config makes a library look for it
    return name if is_fixed else f"weights.{name.rpartition('.')[2]}"


WRITTEN_MODEL, WRITTEN_CONSTANTS = "model.py", "constants.json"  # what --write-model adds
WRITTEN_MODELS_MARK = "weightferry wrote this file"  # in the header of such a model
