"""The config of a layout's model: the source's own, completed from what the shapes say."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import behaviour
from .layouts import Variant
from .plan import Plan


@contextmanager
def trial_settings(plan: Plan, variant: Variant) -> Iterator[None]:
    """Lets a parity check pick sizes that no weight depends on, such as the number of heads."""
    formulas = plan.settings.formulas
    plan.settings.formulas = {**variant.architecture.document.section("trial"), **formulas}
    try:
        yield
    finally:
        plan.settings.formulas = formulas


def model_config(plan: Plan, variant: Variant) -> dict[str, Any]:
    settings, document = plan.settings, variant.architecture.document
    shared = plan.config if plan.source and plan.source.document.get("shares_config", True) else {}
    config = {**settings.filled(document.section("config")), **shared}
    for key, name in document.section("config_keys").items():
        value = settings[name] if name in document.get("required", ()) else settings.get(name)
        is_nested_and_absent = "." in key and behaviour.lookup(config, key) is behaviour.ABSENT
        if value is not None and not is_nested_and_absent:
            behaviour.store(config, key, value)
    for option in behaviour.options_of(variant, settings):
        option.write(config, plan.options)
    for key in document.get("per_block", ()):  # a list that no longer fits would be refused
        if isinstance(config.get(key), list) and len(config[key]) != settings.get("layers"):
            del config[key]
    if len(config.get("id2label") or ()) == config.get("num_labels", 0):
        config.pop("num_labels", None)
    elif "num_labels" in config:
        config.pop("id2label", None)
        config.pop("label2id", None)
    if name := variant.worded("{class}"):
        config["architectures"] = [name]
    return {**config, **settings.filled(variant.document.section("config"))}
