"""A model that the registry recognised: its two layouts, its settings, and their configs."""

from typing import NamedTuple

from ..common.records import Config, Json
from .layouts import Variant
from .model_options import ABSENT, lookup, options_of, store
from .settings import KnownSettings, Settings


class KnownModel(NamedTuple):
    """What a plan keeps of the registry's findings."""

    source: Variant
    target: Variant
    source_prefix: str  # of each side's trunk
    target_prefix: str
    config: Config  # the source's, if it fits the weights
    found: KnownSettings

    @property
    def options(self) -> Config:
        """What the source computes with; see model_options.py."""
        return self.found.options

    def settings(self, on_trial: bool = False) -> Settings:
        """On trial, a parity check may pick sizes that no weight depends on, such as the heads."""
        document = self.target.architecture.document
        formulas: Config = document.section("formulas")
        if on_trial:
            formulas = {**document.section("trial"), **formulas}
        return Settings.restored(self.found, formulas)

    def all_settings(self) -> Json:
        """Its sizes and options by name. Where its config is silent, the libraries' defaults."""
        architecture = self.target.architecture
        for name in architecture.document.get("required", ()):
            self.settings().size(name)
        settings = self.settings(on_trial=True)
        sizes = {name: settings.get(name) for name in architecture.setting_names}
        return {
            **sizes,
            **self.options,
            "architecture": architecture.name,
            "head": self.target.head,
        }

    def assumed_settings(self) -> list[str]:
        """Return the settings that change the function, and that no config and no --set gives."""
        if self.config:
            return []
        settings, options = self.settings(), self.options
        sizes = self.source.architecture.document.section("trial")
        return [
            *(name for name in sizes if settings.get(name) is None),
            *(
                option.name
                for option in options_of(self.source, settings)
                if option.is_free(options) and option.name not in self.found.given
            ),
        ]

    def config_for(self, variant: Variant, on_trial: bool = False) -> Json:
        """The config of a layout's model: the source's own, completed from what the shapes say."""
        settings, document = self.settings(on_trial), variant.architecture.document
        config: Json = settings.filled(document.section("config"))
        if self.source.document.get("shares_config", True):
            config.update(self.config)
        for key, name in document.section("config_keys").items():
            value = settings[name] if name in document.get("required", ()) else settings.get(name)
            is_a_towers = key.partition(".")[0] in document.section("config")
            is_nested_and_absent = "." in key and lookup(config, key) is ABSENT and not is_a_towers
            if value is not None and not is_nested_and_absent:
                store(config, key, value)
        for option in options_of(variant, settings):
            option.write(config, self.options)
        for key in document.get("per_block", ()):  # a list that no longer fits would be refused
            if isinstance(config.get(key), list) and len(config[key]) != settings.get("layers"):
                del config[key]
        _settle_labels(config)
        if name := variant.worded("{class}"):
            config["architectures"] = [name]
        return {**config, **settings.filled(variant.document.section("config"))}


def _settle_labels(config: Json) -> None:
    """A config gives either the labels' names or, where those do not fit, their number."""
    if len(config.get("id2label") or ()) == config.get("num_labels", 0):
        config.pop("num_labels", None)
    elif "num_labels" in config:
        config.pop("id2label", None)
        config.pop("label2id", None)
