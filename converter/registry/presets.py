"""A preset's config, which holds a backbone's class and its constructor's arguments."""

from collections.abc import Mapping
from contextlib import suppress

from ..common.records import Config, Json
from .layouts import Variant
from .libraries import Library, library_of
from .model_options import store
from .settings import MissingSetting, Settings


def arguments_of(variant: Variant, settings: Settings) -> Json:
    """Those of a layout's `optional_arguments` that the settings tell."""
    arguments = {}
    for key, value in variant.document.section("optional_arguments").items():
        with suppress(MissingSetting):
            arguments[key] = settings.filled(value)
    return arguments


def serialised(library: Library, class_name: str, arguments: Config) -> Json:
    """One of the library's objects, as its files describe it."""
    return {
        "module": library.about["package"],
        "class_name": class_name,
        "config": dict(arguments),
        "registered_name": library.about["preset"]["registered_as"] + class_name,
    }


def config_of(library: Library, variant: Variant, settings: Settings) -> Json:
    """The config of a layout's preset."""
    class_name = variant.worded(variant.document["backbone"]).partition(":")[2]
    return serialised(library, class_name, arguments_of(variant, settings))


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
    settings = Settings(
        {key: value for key, value in config["config"].items() if value is not None}
    )
    common: Json = {}
    for argument, value in config["config"].items():
        formula = document.section("optional_arguments").get(argument)
        if formula is None and argument not in library.about["preset"]["harmless"]:
            if value != document.section("usual_arguments").get(argument):
                common[argument] = value
        elif key := keys.get(str(formula).removeprefix("=")):
            store(common, key, value)
    for key, formula in document.section("reads_arguments").items():
        with suppress(MissingSetting):
            if (value := settings.evaluate(formula)) is not None:
                store(common, key, value)
    return common
