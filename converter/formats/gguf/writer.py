"""Writes GGUF. The `gguf` package makes the header, and the engine streams the tensors after it."""

import os
import struct
import tempfile
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...common.errors import OutputError
from ...common.lazy import on_first_use
from ...common.records import Config
from ...common.remarks import Code, Remark
from ...storage.output import Output
from ...tensors.tensor import InMemory, Tensor
from ..checkpoint import Checkpoint
from ..file_names import VOCABULARIES
from . import encoders, settings, vocabulary
from .header import STRING, UINT32, MetadataEntry
from .keys import ARCHITECTURES
from .reader import TYPES, GgufDescription

_gguf = on_first_use("gguf")

DTYPES = {dtype: code for code, dtype in TYPES.items() if dtype.name != "float64"}
_FILE_TYPES = {"float32": 0, "float16": 1, "bfloat16": 32}
_OF_THE_OLD_FILE = ("split.", "general.alignment", "general.file_type", "quantize.")
_ALIGNMENT = 32


def structure_for(
    source: Checkpoint, model: Config | None, remarks: list[Remark]
) -> GgufDescription:
    """The metadata to write. `model` has the settings of one that the registry knows."""
    if isinstance(source.structure, GgufDescription):
        return source.structure
    if model is None:
        text = "The file would name no architecture, so llama.cpp cannot run it."
        remedy = "Leave out --mapping. `weightferry mappings list gguf` shows the known models."
        remarks.append(Remark(Code.UNKNOWN_ARCHITECTURE, text, [source.label], remedy))
        return GgufDescription({})
    architecture = ARCHITECTURES[model.get("family") or model["architecture"]]
    metadata = {"general.architecture": MetadataEntry(architecture, STRING)}
    try:
        metadata.update(settings.metadata_of(architecture, model))
        factors = settings.rope_factors(metadata, architecture, model)
    except (TypeError, ValueError, ArithmeticError):
        raise OutputError(f"{source.label}: its config's rope_scaling is incomplete.") from None
    folder = source.folder if source.config or source.is_folder else None
    tokenizer = (
        vocabulary.metadata_of(folder, source.config, model["vocab"], remarks) if folder else None
    )
    if tokenizer is None:
        remarks.append(_without_tokenizer([n for n in VOCABULARIES if folder and folder.file(n)]))
    metadata.update(tokenizer or {f"{vocabulary.PREFIX}model": MetadataEntry("none", STRING)})
    if architecture == "bert":
        metadata.update(encoders.metadata_of(source, model, remarks))
    if settings.LONG_FACTORS in factors:
        trained = metadata[f"{architecture}.rope.scaling.original_context_length"].value
        text = (
            "llama.cpp picks its rotary factors by the context's size, and not by the text's. For "
            f"texts of up to {trained:,} tokens, run it with -c {trained}."
        )
        remarks.append(Remark(Code.LIBRARY_SETUP, text, ["rope_scaling"]))
    return GgufDescription(metadata, {name: InMemory(values) for name, values in factors.items()})


def commands_for(described: GgufDescription) -> tuple[str, list[str]]:
    """Return the program that runs such a file on a text, and its commands."""
    metadata = {key: entry.value for key, entry in described.metadata.items()}
    architecture = metadata.get("general.architecture")
    if architecture is None or metadata.get(f"{vocabulary.PREFIX}model", "none") == "none":
        return "llama.cpp", []
    if architecture == "bert":
        return "llama.cpp", [encoders.command_for(metadata)]
    trained = metadata.get(f"{architecture}.rope.scaling.original_context_length")
    context = f" -c {trained:d}" if settings.LONG_FACTORS in described.made_tensors else ""
    return "llama.cpp", [
        f"llama-completion -m {{path}}{context} -no-cnv -n 32 -p 'Once upon a time'"
    ]


def _without_tokenizer(unwritten: list[str]) -> Remark:
    """Return the remark on a file with no tokenizer. `unwritten` are the source's vocabularies."""
    if not unwritten:
        text = "No tokenizer lies beside the source, so llama.cpp can run it only on ids."
        return Remark(Code.NOT_LOADABLE, text)
    text = f"The tokenizer in {unwritten[0]} is left out, so llama.cpp can run it only on ids."
    remedy = "Save the tokenizer again beside the weights, as tokenizer.json."
    return Remark(Code.LOST_TOKENIZER, text, unwritten, remedy)


def write(tensors: Mapping[str, Tensor], output: Output) -> None:
    """With the metadata of `output.structure`."""
    described = (
        output.structure if isinstance(output.structure, GgufDescription) else GgufDescription({})
    )
    tensors = {**described.made_tensors, **tensors}
    for name, tensor in tensors.items():
        if len(tensor.shape) > 4 or len(name.encode()) > 63:
            raise OutputError(
                f"GGUF cannot hold '{name}': it holds 4 axes, and names of 63 bytes.",
                "Pick another format.",
            )
    metadata = {k: e for k, e in described.metadata.items() if not k.startswith(_OF_THE_OLD_FILE)}
    kinds = Counter(tensor.dtype.name for tensor in tensors.values() if len(tensor.shape) > 1)
    if kinds and (usual := kinds.most_common(1)[0][0]) in _FILE_TYPES:
        metadata["general.file_type"] = MetadataEntry(_FILE_TYPES[usual], UINT32)
    file = output.file()
    file.write(_header(metadata, tensors))
    for tensor in tensors.values():
        file.write(bytes(-file.position % _ALIGNMENT))
        file.tensor(tensor)
    file.write(bytes(-file.position % _ALIGNMENT))


def _header(metadata: dict[str, MetadataEntry], tensors: Mapping[str, Tensor]) -> bytes:
    architecture = metadata.pop("general.architecture", MetadataEntry("unknown", STRING)).value
    with tempfile.TemporaryDirectory() as folder:
        writer = _gguf.GGUFWriter(path := os.path.join(folder, "header"), architecture)
        for key, (value, kind, item_type) in metadata.items():
            if value != []:  # the package writes no empty array
                writer.add_key_value(key, value, _type(kind), _type(item_type))
        for name, tensor in tensors.items():
            code = _gguf.GGMLQuantizationType(DTYPES[tensor.dtype])
            writer.add_tensor_info(name, tensor.shape, tensor.dtype.carrier, tensor.nbytes, code)
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
        except (struct.error, ValueError, TypeError, OverflowError) as error:
            raise OutputError(
                f"GGUF cannot hold one of the model's settings or tokens: {error}.",
                "Check the source's config.json and its tokenizer.",
            ) from None
        finally:
            writer.close()
        with open(path, "rb") as file:
            return file.read()


def _type(number: int | None) -> Any:
    return None if number is None else _gguf.GGUFValueType(number)
