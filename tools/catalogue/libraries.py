"""The model types of each library, and how to build them with no memory."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import torch

timm, torchvision, transformers, diffusers = (
    importlib.import_module(name) for name in ("timm", "torchvision", "transformers", "diffusers")
)
_initialization = importlib.import_module("transformers.initialization")


class Library(NamedTuple):
    """A library whose models are catalogued."""

    version: str
    types: Callable[[], list[str]]
    # For one type: each of its classes, or None where it has no class of its own, and its builder.
    builders: Callable[[str], list[tuple[Any, Callable[[], Any]]]]


def on_meta(build: Callable[[], Any]) -> Any:
    """A model whose tensors have shapes and no values."""
    with torch.device("meta"), _initialization.no_init_weights():
        return build()


@cache
def _auto_classes() -> dict[str, list[str]]:
    """The names of the classes that the Auto classes give each type."""
    found: dict[str, list[str]] = {}
    auto = importlib.import_module("transformers.models.auto.modeling_auto")
    for table in sorted(name for name in vars(auto) if name.endswith("_MAPPING_NAMES")):
        for model_type, names in getattr(auto, table).items() if "MODEL" in table else ():
            found.setdefault(model_type, []).extend([names] if isinstance(names, str) else names)
    return found


def _transformers_classes(model_type: str) -> list[Any]:
    """The Auto classes' choices, then every other public class that takes this config."""
    config_class = transformers.CONFIG_MAPPING[model_type]
    package = importlib.import_module(config_class.__module__.rpartition(".")[0])
    classes = []
    for name in _auto_classes().get(model_type, ()):
        with suppress(Exception):
            classes.append(getattr(transformers, name))
    for module in pkgutil.iter_modules(package.__path__):
        with suppress(Exception):
            if module.name.startswith("modeling_"):
                code = importlib.import_module(f"{package.__name__}.{module.name}")
                public = (getattr(code, name) for name in code.__all__ if "PreTrained" not in name)
                classes += [c for c in public if getattr(c, "config_class", 0) is config_class]
    # A class that needs a package which is not installed is only a stand-in.
    return [
        model_class
        for model_class in dict.fromkeys(classes)
        if issubclass(model_class, torch.nn.Module)
    ]


def _transformers_builders(model_type: str) -> list[tuple[Any, Callable[[], Any]]]:
    def build(model_class: Any) -> Any:
        config = transformers.CONFIG_MAPPING[model_type]()
        if not isinstance(config, model_class.config_class or object):
            config = config.get_text_config()  # a text model that is listed under a larger one
        return model_class(config)

    return [
        (model_class, partial(build, model_class))
        for model_class in _transformers_classes(model_type)
    ]


def _diffusers_types() -> list[str]:
    names = []
    for name in dir(diffusers):
        with suppress(Exception):
            is_model = not name.endswith(("Pipeline", "Blocks", "Mixin", "Scheduler"))
            if is_model and issubclass(getattr(diffusers, name), diffusers.ModelMixin):
                names.append(name)
    return names


def _build_torchvision(name: str) -> Any:
    build = torchvision.models.get_model_builder(name)
    has_backbone = "weights_backbone" in inspect.signature(build).parameters
    # RegNet works out its widths with tensors, which need values.
    with torch.device("cpu" if name.startswith("regnet") else "meta"):
        return build(**({"weights_backbone": None} if has_backbone else {}))


LIBRARIES = {
    "transformers": Library(
        transformers.__version__,
        lambda: list(transformers.CONFIG_MAPPING.keys()),
        _transformers_builders,
    ),
    "diffusers": Library(
        diffusers.__version__,
        _diffusers_types,
        lambda name: [(getattr(diffusers, name), getattr(diffusers, name))],
    ),
    "timm": Library(
        timm.__version__, timm.list_models, lambda name: [(None, partial(timm.create_model, name))]
    ),
    "torchvision": Library(
        torchvision.__version__.partition("+")[0],
        lambda: [n for n in torchvision.models.list_models() if not n.startswith("quantized")],
        lambda name: [(None, partial(_build_torchvision, name))],
    ),
}
