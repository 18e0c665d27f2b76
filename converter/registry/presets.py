"""A preset's config, which holds a backbone's class and its constructor's arguments."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..common.records import Config, Json
from .known_model import KnownModel
from .layouts import Variant
from .libraries import Library, library_of
from .model_options import options_of, store
from .settings import MissingSetting, Settings

# Beside the backbone's arguments: the source's settings that those have no place for.
_KEPT = "source_config"
_LABELS = ("id2label", "label2id", "problem_type")


def arguments_of(variant: Variant, settings: Settings) -> Json:
    """Those of a layout's `optional_arguments` that the settings tell."""
    arguments = {}
    for key, value in variant.document.section("optional_arguments").items():
        with suppress(MissingSetting):
            arguments[key] = settings.filled(value)
    return arguments


def serialised(library: Library, value: Any) -> Any:
    """Return a mapping file's value with each `{call, arguments}` as a preset describes objects."""
    if isinstance(value, list):
        return [serialised(library, item) for item in value]
    if not (isinstance(value, Mapping) and "call" in value):
        return value
    module, _, name = value["call"].partition(":")
    prefix = library.about["preset"]["registered_as"].get(module.partition(".")[0])
    return {
        "module": module,
        "class_name": name,
        "config": {key: serialised(library, item) for key, item in value["arguments"].items()},
        "registered_name": prefix and prefix + name,
    }


def backbone_of(variant: Variant, settings: Settings) -> Json:
    """Return the call that builds a layout's backbone."""
    name = variant.worded(variant.document["backbone"])
    return {"call": name, "arguments": arguments_of(variant, settings)}


def config_of(library: Library, known: KnownModel) -> Json:
    """Return the config of the target's preset."""
    variant, settings = known.target, known.settings()
    kept = {key: known.config[key] for key in _LABELS if known.config.get(key)}
    for option in options_of(variant, settings):
        if "default" in (option.in_layout or {}):  # the layout's `adjustments` see to another value
            store(kept, option.common_keys[0], known.options[option.name])
    return {
        **serialised(library, backbone_of(variant, settings)),
        **({_KEPT: kept} if kept else {}),
    }


def is_preset(config: Config) -> bool:
    """Whether a config, or a tokenizer's file, is a preset's."""
    return "registered_name" in config and isinstance(config.get("config"), Mapping)


def in_common_dialect(variant: Variant, config: Config) -> Config:
    """A preset's config under the architecture's own keys. Any other config stays as it is.

    An argument that nothing explains keeps its name, so the conversion warns of it.
    """
    if not (is_preset(config) and (library := library_of(variant)) and library.has_presets):
        return config
    architecture, document = variant.architecture, variant.document
    keys = {
        name: key for key, name in reversed(architecture.document.section("config_keys").items())
    }
    for name, option in architecture.options.items():
        keys[name] = option.get("keys", [name])[0] if isinstance(option, Mapping) else name
    common: Json = dict(kept) if isinstance(kept := config.get(_KEPT), Mapping) else {}
    stated = {"class_name": config.get("class_name")}
    for argument, value, formula in _arguments(config, document.section("optional_arguments")):
        stated[argument] = value
        if formula is None and argument not in library.about["preset"]["harmless"]:
            if value != document.section("usual_arguments").get(argument):
                common[argument] = value
        elif key := keys.get(str(formula).removeprefix("=")):
            store(common, key, value)
    settings = Settings({key: value for key, value in stated.items() if value is not None})
    for key, formula in document.section("reads_arguments").items():
        with suppress(MissingSetting):
            if (value := settings.evaluate(formula)) is not None:
                store(common, key, value)
    return common


def _arguments(config: Config, formulas: Config) -> Iterator[tuple[str, Any, Any]]:
    """Yield each argument with its value and the layout's formula, those of inner models too."""
    for argument, value in config["config"].items():
        formula = formulas.get(argument)
        if isinstance(formula, Mapping) and isinstance(value, Mapping) and is_preset(value):
            yield from _arguments(value, formula["arguments"])
        elif isinstance(value, Mapping) and value.get("class_name") == "function":
            yield argument, value.get("config"), formula
        else:
            yield argument, value, formula


def is_limited(limit: Mapping[str, Any], arguments: Mapping[str, Any]) -> bool:
    """Return whether a tokenizer with these arguments has one of the `tokenizer_limits`."""
    return bool(arguments.get(limit.get("only_if", ""), True))
