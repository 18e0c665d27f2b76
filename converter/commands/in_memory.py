"""Lets the commands take state dicts, models, functions and tensors, as well as files.

Each is saved by its own framework into a temporary folder, or stands behind a reference there.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from types import CodeType, ModuleType
from typing import Any

from ..common.errors import ConverterError, SourceError, UsageError
from ..common.lazy import np
from ..common.records import Json
from ..frameworks import own_process
from ..frameworks.own_process import Held
from ..live_models.recognising import convention_of_object, imports_of
from ..options import Options
from ..registry import conventions
from . import arrays

_SIDES = ("source", "target")


def is_a_model(held: object) -> bool:
    """Return whether an object is a framework's model, or a Linen module with its variables."""
    module = _module_of(held)
    return (
        callable(module)
        and not isinstance(module, type)
        and convention_of_object(module) is not None
    )


def _module_of(held: Any) -> Any:
    return held[0] if isinstance(held, tuple) and len(held) == 2 else held


def _is_a_path(value: object) -> bool:
    return value is None or isinstance(value, (str, os.PathLike))


class Stage:
    """The files of one call."""

    def __init__(self, folder: str, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        self.labels: dict[str, str] = {}  # what to call each file in a message

    def path_of(self, held: Any, with_config: bool = False) -> str:
        """Return a path as it is, and that of a save of any other source of weights.

        `with_config` has a library's model saved with its config, as it saves itself.
        """
        if _is_a_path(held):
            return str(os.fspath(held))
        kind = type(_module_of(held)).__name__
        os.mkdir(folder := f"{self._folder}/{len(self.labels)}")
        try:
            if with_config and hasattr(held, "save_pretrained") and hasattr(held, "config"):
                held.save_pretrained(path := folder)
            else:
                path = _saved(held, f"{folder}/weights")
        except ConverterError:
            raise
        except Exception as error:
            raise SourceError(f"The weights of the {kind} cannot be taken: {error}") from error
        self.labels[path] = f"<{kind}>"
        return path

    def flags(self, given: Mapping[str, Any], saved_target: str = "") -> Json:
        """Return the flags with a file or a reference in place of each object."""
        flags = dict(given)
        examples = {"source": flags.get("inputs"), "target": flags.pop("target_inputs", None)}
        for side in _SIDES:
            example, model = examples[side], flags.get(f"{side}_model")
            functions = (
                {} if _is_a_path(example) else {f"{side}_model_inputs": _giving(_plain(example))}
            )
            if not _is_a_path(model):
                functions = {
                    f"{side}_model": _giving(model) if is_a_model(model) else model,
                    **functions,
                }
                held = Held(functions, _imports(model), saved_target if side == "target" else "")
                flags[f"{side}_model"] = self._reference(held)
                if "source_model_inputs" in functions:
                    flags["inputs"] = None
            elif functions and side == "target":
                raise UsageError("target_inputs= needs a model or a function as target_model=.")
            for name in (f"{side}_loss", f"{side}_optimizer"):
                if not _is_a_path(flags.get(name)):
                    flags[name] = self._reference(Held({name: flags[name]}, ()))
        if not _is_a_path(inputs := flags.get("inputs")):
            listed = inputs if isinstance(inputs, (tuple, list)) else [inputs]
            named = (
                inputs
                if isinstance(inputs, Mapping)
                else {f"input_{n}": x for n, x in enumerate(listed)}
            )
            flags["inputs"] = self.path_of(_plain(named))
        if not _is_a_path(flags.get("like")):
            flags["like"] = self.path_of(flags["like"])
        return flags

    def _reference(self, held: Held) -> str:
        name, function = next(iter(held.functions.items()))
        if not callable(function):
            raise UsageError(f"{name} is a {type(function).__name__}.", "Pass a function.")
        self._stack.enter_context(own_process.holding(path := f"{self._folder}/{name}.py", held))
        return f"{path}:{name}"

    def relabelled(self, text: str) -> str:
        """Return a text that names the objects, and not their files."""
        for path, label in self.labels.items():
            text = text.replace(path, label)
        return re.sub(rf"{re.escape(self._folder)}/(\w+)\.py:\w+", r"\1=", text)

    def relabel(self, report: Json) -> None:
        """Do the same to the fields of a report that name its files."""
        for key in report.keys() & {"source", "destination", "a", "b"}:
            if isinstance(report[key], str):
                report[key] = self.relabelled(report[key])
        if report.get("verification") is not None:
            self.relabel(report["verification"])


@contextmanager
def staging() -> Iterator[Stage]:
    """Give a stage, whose files are removed afterwards."""
    with ExitStack() as stack:
        stage = Stage(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-")), stack
        )
        try:
            yield stage
        except ConverterError as error:
            error.problem, error.remedy = map(stage.relabelled, (error.problem, error.remedy))
            raise


def _giving(value: object) -> Any:
    return lambda: value


def _leaves(node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(node, (Mapping, list, tuple)):
        for key, item in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from _leaves(item, (*path, str(key)))
    else:
        yield ".".join(path), node


def framework_convention(held: Any) -> str | None:
    """Return the convention of a model, or of the first framework's tensor in a state dict."""
    if isinstance(held, arrays.Arrays):
        return None
    inside = (leaf for _, leaf in _leaves(held)) if isinstance(held, Mapping) else ()
    return convention_of_object(_module_of(held)) or next(
        filter(None, map(convention_of_object, inside)), None
    )


def _runner_of(convention: str) -> Any:
    return own_process.runner_here(conventions.convention(convention).framework).implementation


def _saved(held: Any, path: str) -> str:
    if not (isinstance(held, Mapping) or is_a_model(held)):
        raise UsageError(
            f"A value of type {type(held).__name__} holds no weights.",
            "Pass a path, a state dict or a model.",
        )
    if isinstance(held, Mapping) and not held:
        raise UsageError("The state dict is empty.", "Pass one that holds tensors.")
    if convention := framework_convention(held):
        return str(_runner_of(convention).store(held, path, convention))
    if not isinstance(held, arrays.Arrays):
        held = {name: np.asarray(leaf) for name, leaf in _leaves(held)}
    # An .npz claims no framework, but holds only numpy's own dtypes.
    is_plain = isinstance(held, dict) and all(array.dtype.kind != "V" for array in held.values())
    arrays.save(held, path := f"{path}.{'npz' if is_plain else 'safetensors'}", Options())
    return path


def _plain(node: Any) -> Any:
    """Return an example input with numpy's arrays in place of any framework's tensors."""
    if isinstance(node, Mapping):
        return {key: _plain(item) for key, item in node.items()}
    if isinstance(node, (list, tuple)):
        return (list if isinstance(node, list) else tuple)(map(_plain, node))
    convention = (
        None if str(getattr(node, "dtype", "key")).startswith("key") else convention_of_object(node)
    )
    values = _runner_of(convention).values(node) if convention else None
    return node if values is None else values


def _imports(model: Any) -> Sequence[str]:
    """Return the names that a file would import for a model, or for the function that builds it."""
    if is_a_model(model):
        return imports_of(_module_of(model))
    names = _names_in(model.__code__) if hasattr(model, "__code__") else []
    used = [getattr(model, "__globals__", {}).get(name) for name in names]
    modules = [f"{value.__name__}:" for value in used if isinstance(value, ModuleType)]
    classes = [imports_of(value) for value in (model, *used) if isinstance(value, type)]
    return [*modules, *(name for found in classes for name in found)] or names


def _names_in(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for constant in inner for name in _names_in(constant))]
