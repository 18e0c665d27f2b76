"""The keys by which a config claims that a library's class can load the weights beside it.

Weights under other names or conventions than that library's fit no such class.
Their config holds those keys one level down, where no library looks, and gets them back when the
weights return to the source's framework and names.
"""

import json
import os
from collections.abc import Mapping

from ..common.records import Config, Json
from ..tensors.dtypes import DTYPES, DType

KEY = "weightferry_source"
DTYPE_KEYS = ("dtype", "torch_dtype")  # as transformers 5 and 4 call it
_CLAIMS = ("model_type", "architectures", "auto_map", "init_class", "_class_name", "architecture")


def _held(config: Config) -> Config:
    return config[KEY] if isinstance(config.get(KEY), Mapping) else {}


def source_convention(config: Config) -> str | None:
    """The convention of the model whose names the weights kept, if the config says so."""
    name = _held(config).get("convention")
    return name if isinstance(name, str) else None


def source_layout(config: Config) -> str | None:
    """The layout for which the withheld keys held, where the registry knew the model."""
    name = _held(config).get("layout")
    return name if isinstance(name, str) else None


def are_withheld_in(folder: str) -> bool:
    """Return whether a folder's config is one whose claims weightferry withheld."""
    try:
        with open(os.path.join(folder, "config.json"), "rb") as file:
            return bool(_held(json.load(file)))
    except (OSError, ValueError, AttributeError, RecursionError):
        return False


def is_narrow(config: Config) -> bool:
    """Whether a config has its library compute in fewer bits than float32's."""
    return any(config.get(key) not in (None, "float32") for key in DTYPE_KEYS)


def as_read(config: Json) -> Json:
    """With the withheld keys in their usual places too."""
    return {**{key: value for key, value in _held(config).items() if key in _CLAIMS}, **config}


def makes_claims(config: Config) -> bool:
    """Return whether a config names a library's model type or class."""
    return any(key in config for key in _CLAIMS)


def withheld(config: Config, convention: str, layout: str | None) -> Json:
    """The config without its claims, which held for weights of this convention and layout."""
    claims = {key: config[key] for key in _CLAIMS if key in config}
    rest = {key: value for key, value in config.items() if key not in claims}
    home = {"convention": convention, **({"layout": layout} if layout else {})}
    return {**rest, KEY: {**home, **claims}} if claims else rest


def released(config: Config) -> Json:
    """A config that was read, as it was before its claims were withheld."""
    return {key: value for key, value in config.items() if key != KEY}


def stated_dtype(config: Config) -> DType | None:
    """The dtype that a config claims for its weights."""
    return next((DTYPES[str(config[k])] for k in DTYPE_KEYS if str(config.get(k)) in DTYPES), None)
