"""Tells an adapter's tensors from a model's, and finds an adapter's config."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from ...common.errors import SourceError
from ...common.lazy import on_first_use
from ...common.records import Config
from ...common.text import decode
from ...storage.folders import Folder
from ...tensors.blobs import Blob

_MATRIX = re.compile(r"(.+)\.lora_(?:embedding_)?A(?:\.[^.]+)?(?:\.weight)?")
_LIBRARIES = {"adapter_config.json": "peft", "lora_config.json": "paddlenlp"}


class Settings(NamedTuple):
    """An adapter's config, and the module that reads its tensors."""

    config: Config
    label: str
    library: Any

    @property
    def base(self) -> str:
        """The model that it was trained on, if it says."""
        return str(self.config.get("base_model_name_or_path") or "")[:200]


def adapted_layers(names: Collection[str]) -> list[str]:
    """The layers that have a LoRA matrix among these names."""
    return [found[1] for name in names if ".lora_" in name and (found := _MATRIX.fullmatch(name))]


def has_base(names: Collection[str]) -> bool:
    """Whether every adapted layer's own weight is there too, as in a model with its wrappers on."""
    if not (adapted := adapted_layers(names)):
        return False
    layers = {name.rpartition(".")[0] for name in names if ".lora_" not in name}
    return all(not layers.isdisjoint((own, f"{own}.base_layer")) for own in adapted)


def settings_in(folder: Folder | None) -> Settings | None:
    """The config that lies in a folder."""
    found = (folder.file(name) for name in _LIBRARIES) if folder else ()
    return next((settings_of(blob) for blob in found if blob), None)


def settings_of(blob: Blob) -> Settings:
    """A config that goes by neither library's name is taken for PEFT's."""
    try:
        config = json.loads(decode(blob.read_all()).text)
    except (ValueError, RecursionError) as error:
        raise SourceError(f"{blob.label}: it is invalid JSON ({error}).") from None
    if not isinstance(config, dict):
        raise SourceError(f"{blob.label}: it holds no JSON object.")
    library = next((own for name, own in _LIBRARIES.items() if blob.label.endswith(name)), "peft")
    return Settings(config, blob.label, on_first_use(f"{__package__}.{library}"))
