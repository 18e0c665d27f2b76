"""Tells an adapter's tensors from a model's, and finds an adapter's config."""

import importlib
import re
from collections.abc import Collection

from ...common.json_data import json_record
from ...common.records import Json
from ...common.text import decode
from ...storage.folders import Folder
from ...tensors.blobs import Blob
from ..checkpoint import Checkpoint
from ..file_names import ADAPTER_FILES
from .adapter import AdapterSettings

_MATRIX = re.compile(r"(.+)\.lora_(?:embedding_)?A(?:\.[^.]+)?(?:\.weight)?")
_LIBRARIES = {"adapter_config.json": "peft", "lora_config.json": "paddlenlp"}
_OF_DIFFUSION = re.compile(r"[._]lora(_A|_linear_layer\.down|[._]down)\.weight$")
_DIFFUSERS_CONFIG = "lora_adapter_metadata"  # a key of the safetensors header


def adapted_layers(names: Collection[str]) -> list[str]:
    """The layers that have a LoRA matrix among these names."""
    return [found[1] for name in names if ".lora_" in name and (found := _MATRIX.fullmatch(name))]


def has_base(names: Collection[str]) -> bool:
    """Whether every adapted layer's own weight is there too, as in a model with its wrappers on."""
    if not (adapted := adapted_layers(names)):
        return False
    weights = (name for name in names if ".lora_" not in name and not name.endswith("bias"))
    layers = {name.replace(".base_layer", "").rpartition(".")[0] for name in weights}
    return layers.issuperset(layer.replace(".base_layer", "") for layer in adapted)


def settings_for(adapter: Checkpoint, names: Collection[str]) -> AdapterSettings | None:
    """Return the config of an adapter. A diffusion model's has none beside it, and needs none."""
    is_of_peft = any(name.startswith("base_model.model.") for name in names)
    beside = settings_in(adapter.folder)
    if _DIFFUSERS_CONFIG not in adapter.metadata:
        # A stranger's config may lie beside a file that kohya or diffusers named.
        if is_of_peft or not any(map(_OF_DIFFUSION.search, names)):
            return beside
        if adapter.file_name in ADAPTER_FILES or (beside and adapter.is_folder):
            return beside
    config = json_record(Json, adapter.metadata.get(_DIFFUSERS_CONFIG, "{}"), adapter.label)
    return AdapterSettings(
        config, adapter.label, importlib.import_module(f"{__package__}.diffusion")
    )


def settings_in(folder: Folder | None) -> AdapterSettings | None:
    """The config that lies in a folder."""
    found = (folder.file(name) for name in _LIBRARIES) if folder else ()
    return next((settings_of(blob) for blob in found if blob), None)


def settings_of(blob: Blob) -> AdapterSettings:
    """A config that goes by neither library's name is taken for PEFT's."""
    config = json_record(Json, decode(blob.read_all()).text, blob.label)
    library = next(
        (module_name for name, module_name in _LIBRARIES.items() if blob.label.endswith(name)),
        "peft",
    )
    return AdapterSettings(config, blob.label, importlib.import_module(f"{__package__}.{library}"))
