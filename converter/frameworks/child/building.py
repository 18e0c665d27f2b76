"""Builds a model from its description: a name to import, and arguments."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
from importlib import metadata
from typing import Any

from .messages import ModelSpec


def resolve(reference: str) -> Any:
    """`package.module:name` or `path/to/file.py:name`."""
    place, _, name = reference.rpartition(":")
    found: Any
    if place.endswith(".py"):
        folder = os.path.dirname(os.path.abspath(place))
        if folder not in sys.path:
            sys.path.append(folder)
        spec = importlib.util.spec_from_file_location(f"user_model_{os.urandom(4).hex()}", place)
        assert spec is not None
        found = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        with open(place, "rb") as file:  # compiled here: a cached copy may be an earlier edit's
            exec(compile(file.read(), place, "exec"), vars(found))
    else:
        found = importlib.import_module(place)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def argument(value: Any) -> Any:
    """A value of a mapping file, where `@name` imports and `{call: name}` calls."""
    if isinstance(value, dict) and "call" in value:
        keywords = {key: argument(item) for key, item in value.get("arguments", {}).items()}
        return resolve(value["call"])(*map(argument, value.get("positional", ())), **keywords)
    return resolve(value[1:]) if isinstance(value, str) and value.startswith("@") else value


def construct(spec: ModelSpec) -> Any:
    """The model, from its config if its library has such."""
    make = resolve(spec["model"])
    keywords = {key: argument(value) for key, value in spec["arguments"].items()}
    if spec["optional_arguments"]:
        accepted = inspect.signature(make).parameters
        keywords.update({k: v for k, v in spec["optional_arguments"].items() if k in accepted})
    if not spec.get("config_class"):
        return make(**keywords)
    config = resolve(spec["config_class"])(**spec["config"])
    for key, value in spec["config_attributes"].items():  # some constructors ignore these
        setattr(config, key, value)
    return make(config, **keywords)


def library_of(model: Any) -> str:
    """The package and version whose model it is; "" for a user's own."""
    package = type(model).__module__.partition(".")[0]
    try:
        return f"{package} {metadata.version(package)}"
    except (metadata.PackageNotFoundError, ValueError):
        return ""
