"""Describes a library's model to its runner: how to build it, and how strictly to load it."""

import re
from collections.abc import Collection
from typing import Any

from ..common.errors import UsageError
from ..common.names import is_library
from ..common.records import Config, Json
from ..frameworks.child.messages import ModelSpec
from ..registry import conventions, libraries, presets
from ..registry.known_model import KnownModel
from ..registry.layouts import Variant
from ..tensors import tree
from .request import ModelArguments

# Both models compute in float32. The rest would have a library fetch or read something.
_LEFT_OUT = re.compile(
    r"^(torch_)?dtype$|^transformers_version$|^quantization_config$"
    r"|implementation|auto_map|name_or_path|remote_code|kernels"
)
# For a library's functions that take them: fetch no weights, and give the logits.
_AS_BUILT: Json = {"weights": None, "pretrained": False, "classifier_activation": None}


def _refuse_code(value: Any, name: str) -> None:
    """A runner imports what a mapping marks so. A config or --set must never pass for that."""
    if (isinstance(value, str) and value.startswith("@")) or (
        isinstance(value, dict) and "call" in value
    ):
        raise UsageError(f"The setting '{name}' names code, which only a mapping file may.")
    for key, item in tree.children(value):
        _refuse_code(item, key)


def plain_spec(reference: str, second_names: Collection[str]) -> ModelSpec:
    """For a function that builds the model with no arguments."""
    return ModelSpec(
        model=reference,
        arguments={},
        optional_arguments={},
        call={},
        transposed=[],
        inputs_as_dict=False,
        may_lack=list(conventions.convention(conventions.reference()).may_lack),
        may_skip=[],
        absent=[],
        second_names=sorted(second_names),
        load_names={},
    )


def named_spec(reference: str, source_config: Config, arguments: ModelArguments) -> ModelSpec:
    """What to add for a model that the user names. `own` are the arguments for it alone."""
    spec = ModelSpec(arguments=dict(source_config), shared_arguments=dict(arguments.shared))
    if is_library(reference):
        _refuse_code(dict(arguments.config), "config")
        config = _self_contained(arguments.config)
        spec.update(ModelSpec(is_library=True, config=config, optional_arguments=_AS_BUILT))
        spec["patch"] = libraries.patch_for(reference)
    return spec


def registry_spec(known: KnownModel, variant: Variant, carried: Config | None) -> ModelSpec:
    """How to build a layout's model. `carried` is the config that lies with the weights."""
    declared, settings = variant.declared, known.settings(on_trial=True)
    found = known.found
    given = (found.measured, found.given, found.configured, found.options, known.config, carried)
    _refuse_code([dict(settings or {}) for settings in given], "config")
    config = _config(known, variant, carried)
    attributes = settings.filled(declared.config)
    settings.measured["config"] = config
    model, arguments = (
        variant.model_name(settings),
        settings.filled(declared.arguments),
    )
    optional, loads_into = presets.arguments_of(variant, settings), declared.loads_into
    backbone = variant.worded(declared.backbone or model)
    if backbone != model:  # a task's model is built around its backbone, which loads the file
        arguments = {"backbone": {"call": backbone, "arguments": optional}, **arguments}
        optional, loads_into = {}, "backbone"
    return ModelSpec(
        model=model,
        config_class=variant.worded(declared.config_class),
        config=config,
        config_attributes={key: config[key] for key in attributes if key in config},
        arguments=arguments,
        optional_arguments=optional,
        attributes=settings.filled(declared.attributes),
        patch=libraries.patch_of(variant),
        setup=declared.setup,
        finish=variant.adjustments(settings),
        loads_into=loads_into,
        converts_on_load=declared.converts_on_load,
        call=declared.call,
        inputs_as_dict=bool(loads_into or variant.convention.classes),
        transposed=list(declared.load_transposed),
    )


def _config(known: KnownModel, variant: Variant, carried: Config | None) -> Json:
    # Where the library has no config of its own, the one that is carried is the source's copy.
    if carried is not None and variant.declared.writes_config:
        config = dict(carried)
    else:
        config = known.config_for(variant, on_trial=True)
    for key, value in variant.architecture.declared.trial_config.items():
        if config.get(key) is None:
            config[key] = value
    return _self_contained(config)


def _self_contained(config: Config) -> Json:
    """Return a config from which a library builds the model without fetching anything."""
    kept = {
        key: _self_contained(value) if key.endswith("_config") and type(value) is dict else value
        for key, value in config.items()
        if not _LEFT_OUT.search(key)
    }
    name, arguments = kept.pop("backbone", None), kept.pop("backbone_kwargs", None)
    is_timms = kept.get("use_timm_backbone", True) and not kept.get("backbone_config")
    if is_timms and isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name):
        if isinstance(arguments, dict) and arguments:  # transformers would ask the hub for `name`
            kept["backbone_config"] = {**arguments, "model_type": "timm_backbone", "backbone": name}
        else:
            kept["backbone"] = name
    return kept
