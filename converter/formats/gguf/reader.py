"""A GGUF file as a model's folder: its tensors, and its metadata as a config and a tokenizer."""

from collections.abc import Callable, Mapping
from functools import partial
from math import prod
from typing import NamedTuple

from ...common import limits
from ...common.errors import SourceError, damaged
from ...common.records import Config, Json, frozen
from ...common.remarks import Code, Remark
from ...tensors import dtypes
from ...tensors.blobs import Blob, json_file
from ...tensors.operations import Summand
from ...tensors.tensor import Stored, Tensor
from ...tensors.values import Value
from ..checkpoint import Checkpoint, Restored
from ..shards import SHARD
from ..source import Source
from . import settings
from .header import Header, MetadataEntry
from .keys import ARCHITECTURES
from .tokenizer_files import TokenizerFiles

TYPES = dtypes.table(
    float32=0, float16=1, int8=24, int16=25, int32=26, int64=27, float64=28, bfloat16=30
)
# The keys by which a Llama's config gives its layers biases.
_BIASES = {
    "attention_bias": {f"blk.0.attn_{part}.bias" for part in ("q", "k", "v", "output")},
    "mlp_bias": {f"blk.0.ffn_{part}.bias" for part in ("gate", "up", "down")},
}


class GgufDescription(NamedTuple):
    """What a file holds besides a model's weights."""

    metadata: Mapping[str, MetadataEntry]
    made_tensors: Mapping[str, Tensor] = frozen({})  # which follow from the settings


def sniff(source: Source) -> bool:
    """By its first bytes."""
    return source.head.startswith(b"GGUF")


def read(source: Source) -> Checkpoint:
    """Any file of a split model stands for all of them."""
    blobs, headers = _all_parts(source, Header(source.file))
    tensors: dict[str, Tensor] = {}
    from . import blocks

    for blob, header in zip(blobs, headers):
        _require_packed(blob, header)
        for name, place in header.places.items():
            if name in tensors:
                raise damaged(blob.label, f"two of its parts hold '{name}'")
            dtype = TYPES.get(place.type)
            tensors[name] = (
                Stored(blob, dtype, place.shape, place.offset)
                if dtype
                else blocks.encoded(blob, place)
            )
    limits.ENTRIES.check(source.label, len(tensors))
    metadata = headers[0].metadata
    if (count := metadata.get("split.tensors.count")) and count.value != len(tensors):
        raise SourceError(f"{source.label}: its parts come from different saves.", "Get all again.")
    architecture = (
        metadata["general.architecture"].value if "general.architecture" in metadata else ""
    )
    is_known = architecture in ARCHITECTURES.values() and "token_embd.weight" in tensors
    checkpoint = Checkpoint("gguf", tensors, "gguf" if is_known else "torch")
    checkpoint.paths = [path for blob in blobs if (path := getattr(blob, "path", ""))]
    checkpoint.metadata = {k: str(e.value) for k, e in metadata.items() if k.startswith("general.")}
    checkpoint.structure = GgufDescription(metadata)
    if is_known:
        _embed_folder(checkpoint, metadata)
    elif "token_embd.weight" in tensors:
        text = (
            f"No layout is known for GGUF's architecture '{architecture!s:.40}'. Its tensors keep "
            "llama.cpp's names, and any order of rows or offset that llama.cpp gave them."
        )
        checkpoint.remarks.append(Remark(Code.NOT_LOADABLE, text, [str(architecture)]))
    return checkpoint


def _require_packed(blob: Blob, header: Header) -> None:
    """Each tensor starts at the first aligned byte after the one before, as llama.cpp demands."""
    end: int | None = header.start
    from . import blocks

    for name, place in sorted(
        header.places.items(), key=lambda item: (item[1].offset, prod(item[1].shape))
    ):
        is_next = end is None or place.offset == end + -end % header.alignment
        if not is_next or place.offset % header.alignment:
            raise damaged(
                blob.label,
                f"the bytes of '{name}' are not aligned, overlap another's or leave a gap",
            )
        dtype = TYPES.get(place.type)
        size = prod(place.shape) * dtype.size if dtype else blocks.size_of(place)
        end = None if size is None else place.offset + size


def _all_parts(source: Source, first_header: Header) -> tuple[list[Blob], list[Header]]:
    count = (
        first_header.metadata["split.count"].value if "split.count" in first_header.metadata else 1
    )
    if count < 2:
        return [source.file], [first_header]
    name = SHARD.fullmatch(source.name)
    if name is None or source.parent is None or int(name[3]) != count:
        raise SourceError(
            f"{source.label}: it is one of {count} parts, and its name does not tell the others'.",
            "Put them all in one folder, under the names that they were split with.",
        )
    names = (f"{name[1]}-{number:05}-of-{name[3]}{name[4]}" for number in range(1, count + 1))
    blobs = [source.parent.need(other, source.label) for other in names]
    return blobs, [Header(blob) for blob in blobs]


def _embed_folder(checkpoint: Checkpoint, metadata: Mapping[str, MetadataEntry]) -> None:
    tensors, tokenizer = checkpoint.tree, TokenizerFiles(metadata)
    names = settings.ROPE_FACTORS, settings.LONG_FACTORS, settings.SHORT_FACTORS
    factors = {name: tensors[name] for name in names if name in tensors}
    config = settings.config_of(metadata, {name: made.numpy() for name, made in factors.items()})
    config["vocab_size"] = tensors["token_embd.weight"].shape[0]
    config["tie_word_embeddings"] = "output.weight" not in tensors
    for role, number in tokenizer.ids().items():
        if role != "unk" and config.get(f"{role}_token_id") is None:
            config[f"{role}_token_id"] = number
    if len(ends := tokenizer.end_ids()) > 1:
        config["eos_token_id"] = ends
    if "enc.blk.0.ffn_gate.weight" in tensors:
        config["feed_forward_proj"] = "gated-gelu"
    if config["model_type"] == "llama":
        config.update({key: True for key, biases in _BIASES.items() if tensors.keys() & biases})
        if config.get("attention_bias") and "blk.0.attn_output.bias" not in tensors:
            checkpoint.restore = _with_output_biases
    checkpoint.embedded = {"config.json": lambda: json_file("config.json", config)}
    if tokenizer.exist:
        for name, make in (
            ("tokenizer.json", tokenizer.whole),
            ("tokenizer_config.json", tokenizer.settings),
        ):
            checkpoint.embedded[name] = partial(_made, name, make, checkpoint)
    elif tokenizer.problem:
        text = f"Its tokenizer cannot be written as a folder's files: {tokenizer.problem}."
        checkpoint.lost_tokenizer = Remark(
            Code.LOST_TOKENIZER,
            text,
            ["tokenizer.json"],
            "Write a single file, and use the tokenizer of the original model.",
        )
    checkpoint.training_state |= dict.fromkeys(factors, "the config's rope_scaling stands for it")
    checkpoint.structure = GgufDescription(metadata, factors)


def _with_output_biases(values: dict[str, Value], settings: Config) -> Restored:
    """transformers' Llama has a bias on all four of an attention's layers, or on none."""
    result = dict(values)
    for name, norm in values.items():
        if name.endswith(".attn_norm.weight"):  # the second of its summands is zeros of its width
            result[name.replace("attn_norm.weight", "attn_output.bias")] = norm.then(Summand(1))
    return Restored(result, "gguf")


def _made(name: str, make: Callable[[], Json], checkpoint: Checkpoint) -> Blob:
    try:
        return json_file(name, make())
    except (TypeError, LookupError, ValueError):
        raise damaged(checkpoint.label, "its tokenizer makes no sense") from None
