"""Builds a model from its description: a name to import, and arguments."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from importlib import metadata
from types import ModuleType
from typing import Any

from .messages import ModelSpec

_files: dict[str, ModuleType] = {}  # the user's, as they were last run
HELD_FILES: dict[str, ModuleType] = {}  # those that stand for objects of this process


def resolve(reference: str, runs_again: bool = True) -> Any:
    """`package.module:name` or `path/to/file.py:name`. A file is run anew, for it may be edited."""
    place, _, name = reference.rpartition(":")
    found: Any
    if place in HELD_FILES:
        found = HELD_FILES[place]
    elif place in _files and not runs_again:
        found = _files[place]
    elif place.endswith(".py"):
        folder = os.path.dirname(os.path.abspath(place))
        if folder not in sys.path:
            sys.path.append(folder)
        spec = importlib.util.spec_from_file_location(f"user_model_{os.urandom(4).hex()}", place)
        assert spec is not None
        found = sys.modules[spec.name] = _files[place] = importlib.util.module_from_spec(spec)
        with open(place, "rb") as file:  # compiled here: a cached copy may be an earlier edit's
            exec(compile(file.read(), place, "exec"), vars(found))
    else:
        found = importlib.import_module(place)
    for part in name.split("."):
        if found is _files.get(place) and not hasattr(found, part):
            raise AttributeError(f"{place} defines no '{part}'")
        found = getattr(found, part)
    return found


def example_for(reference: str) -> Callable[[], Any] | None:
    """The function beside a built model's own that gives its example input, if there is one."""
    place, _, name = reference.rpartition(":")
    module = HELD_FILES.get(place) or _files.get(place)
    defined = vars(module) if module else {}
    found = (defined.get(candidate) for candidate in (f"{name}_inputs", "example_inputs"))
    return next(filter(callable, found), None)


def argument(value: Any) -> Any:
    """A value of a mapping file, where `@name` imports and `{call: name}` calls."""
    if isinstance(value, dict) and "call" in value:
        keywords = {key: argument(item) for key, item in value.get("arguments", {}).items()}
        return resolve(value["call"])(*map(argument, value.get("positional", ())), **keywords)
    return resolve(value[1:]) if isinstance(value, str) and value.startswith("@") else value


def executed(lines: list[str], **names: Any) -> dict[str, Any]:
    """Run lines of Python that weightferry prints, and return the names that they define."""
    exec("\n".join(lines), names)
    return names


def construct(spec: ModelSpec) -> Any:
    """The model, from its config if its library has such."""
    if "lines" in spec:
        return executed(spec["lines"])["model"]
    make = resolve(spec["model"])
    keywords = {key: argument(value) for key, value in spec["arguments"].items()}
    if spec.get("is_library"):
        model = _from_config(make, {**spec["config"], **spec["shared_arguments"], **keywords})
        if model is not None:
            return model
    if shared := spec.get("shared_arguments"):
        keywords = {**_accepted(make, shared), **keywords}
    if spec["optional_arguments"]:
        accepted = inspect.signature(make).parameters
        optional = spec["optional_arguments"].items()
        keywords = {key: argument(value) for key, value in optional if key in accepted} | keywords
    if not spec.get("config_class"):
        return make(**keywords)
    config = resolve(spec["config_class"])(**spec["config"])
    for key, value in spec["config_attributes"].items():  # some constructors ignore these
        setattr(config, key, value)
    return make(config, **keywords)


def _accepted(make: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(make).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {
        key: argument(given) for key, given in arguments.items() if takes_any or key in parameters
    }


def _from_config(make: Any, config: dict[str, Any]) -> Any:
    """For the classes of transformers and the libraries that follow it. None for any other."""
    if not isinstance(make, type):
        return None
    if getattr(make, "config_class", None):
        # transformers writes infinity as a dict, since JSON has none.
        config = getattr(make.config_class, "_decode_special_floats", dict)(config)  # type: ignore[attr-defined]
        return make(make.config_class(**config))  # type: ignore[attr-defined]
    if "AutoModel" not in make.__name__:
        return None
    if "model_type" not in config:
        raise ValueError(f"{make.__name__} needs a config.json beside the weights, with model_type")
    library = importlib.import_module(make.__module__.partition(".")[0])
    return make.from_config(library.AutoConfig.for_model(**config))  # type: ignore[attr-defined]


def library_of(model: Any) -> str:
    """The package and version whose model it is; "" for a user's own."""
    package = type(model).__module__.partition(".")[0]
    try:
        return f"{package} {metadata.version(package)}"
    except (metadata.PackageNotFoundError, ValueError):
        return ""
