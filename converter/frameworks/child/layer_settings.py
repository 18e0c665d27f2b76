"""The settings of layers, under one name for what each framework calls something else."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_SPELLINGS = {
    "epsilon": ("eps", "epsilon", "_epsilon", "variance_epsilon"),
    "stride": ("stride", "strides", "_stride"),
    "padding": ("padding", "_padding", "_updated_padding"),
    "padding mode": ("padding_mode", "_padding_mode"),
    "output padding": ("output_padding",),
    "dilation": ("dilation", "_dilation", "dilation_rate", "kernel_dilation"),
    "number of groups": ("groups", "_groups", "num_groups", "_num_groups", "feature_group_count"),
}
_OF_EVERY_MODULE = ("training", "inplace", "built", "name", "trainable", "autocast", "dtype")


def _plain(value: Any) -> Any:
    """Return a setting as JSON, with one number for all axes where they are alike."""
    if isinstance(value, (list, tuple)) and all(type(item) is int for item in value):
        return value[0] if len(set(value)) == 1 else list(value)
    if isinstance(value, str):
        return 0 if value.lower() == "valid" else value.lower()
    return value if type(value) in (int, float, bool) else None


def settings_of(layer: Any) -> dict[str, Any]:
    """Return the settings that a layer states."""
    found = {}
    for setting, names in _SPELLINGS.items():
        stated = (_plain(getattr(layer, name, None)) for name in names)
        if (value := next((value for value in stated if value is not None), None)) is not None:
            found[setting] = value
    return found


def epsilon_of(layer: Any) -> float | None:
    """Return what a norm adds to the variance."""
    epsilon = settings_of(layer).get("epsilon")
    return epsilon if isinstance(epsilon, float) else None


@contextmanager
def changed(layer: Any, settings: Mapping[str, Any]) -> Iterator[None]:
    """Meanwhile, a layer has these settings."""
    names = {name: settings[key] for key in settings for name in _SPELLINGS[key]}
    before = {name: value for name, value in vars(layer).items() if name in names}
    for name, old in before.items():
        is_by_axis = isinstance(old, (list, tuple)) and type(names[name]) is int
        vars(layer)[name] = type(old)([names[name]] * len(old)) if is_by_axis else names[name]
    try:
        yield
    finally:
        vars(layer).update(before)


def shown(module: Any) -> str:
    """Return a module with no variables as its constructor's call, as far as it tells that."""
    for method in ("extra_repr", "extend_repr", "_extra_repr"):
        if callable(describe := getattr(module, method, None)):
            return f"{type(module).__name__}({describe()})"
    stated = (
        f"{name}={getattr(value, '__name__', value)}"
        for name, value in vars(module).items()
        if name == "activation" or _plain(value) is not None
        if not name.startswith(("_", "supports_")) and name not in _OF_EVERY_MODULE
    )
    return f"{type(module).__name__}({', '.join(stated)})"
