"""Finds out how a user's model takes its inputs: from the user's example, or by trying."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import forms
from .arrays import Array
from .base import Framework, Model, Named
from .building import example_for
from .messages import Form, Reply

MODE_FLAGS = ("train", "training", "is_training", "deterministic", "use_running_average")


class Feeding:
    """The requests."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework

    def describe_inputs(self, side: str, result: str) -> Reply:
        """The parameters that a model needs. The arrays of its example go to `result`."""
        framework, model = self._framework, self._framework.models[side]
        parameters = [
            parameter
            for parameter in inspect.signature(framework.forward_of(model)).parameters.values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        required = [p.name for p in parameters if p.default is p.empty and p.name not in MODE_FLAGS]
        if (make := example_for(model.spec["model"])) is None:
            return {"required": required, "has_example": False, "form": None}
        names = [parameter.name for parameter in parameters]
        example = model.example = forms.Example(make(), names, len(required), self._array_in)
        if not example.arrays:
            raise ValueError(f"{make.__name__}() returns no array and no tensor")
        model.form, model.knows_form = example.form, True
        np.savez(result, **example.arrays)
        form = example.form if example.is_plain else None
        return {"required": required, "has_example": True, "form": form}

    def _array_in(self, value: Any) -> Array | None:
        is_a_key = str(getattr(value, "dtype", "")).startswith("key")  # of a random generator
        is_an_array = isinstance(value, np.ndarray) or self._framework.is_tensor(value)
        return self._framework.values(value) if is_an_array and not is_a_key else None

    def try_inputs(self, side: str, inputs: str, offered: Form) -> Reply:
        """Run a model with whatever weights it has. It raises if it does not take these inputs.

        `offered` is the form of the other model's example. The first form that runs is kept.
        """
        model, fed = self._framework.models[side], dict(np.load(inputs))
        self._framework.use_device(model.device)
        if model.knows_form or not model.spec.get("is_own"):
            self._run(model, fed)
            return {}
        keys: list[Any] = []  # that it has looked up in a dict
        failure = None
        for model.form in _forms(offered, list(fed), keys):
            try:
                self._run(model, fed)
            except Exception as error:
                # A model that has got past its dict's keys shows by that what it takes.
                failure = error if not failure or (keys and _is_a_dict(model.form)) else failure
                if isinstance(error, KeyError) and error.args and _is_a_dict(model.form):
                    keys.append(error.args[0])
            else:
                model.knows_form = True
                return {}
        model.form = None
        raise failure or AssertionError

    def _run(self, model: Model, fed: Named) -> None:
        self._framework.prepare(model, fed)
        self._framework.call(model, *self._framework.arguments(model, fed))


def _forms(offered: Form, names: list[str], keys: list[Any]) -> Iterator[Form]:
    """Yield the forms to try. The caller adds to `keys` each one that a dict has lacked."""
    nodes = forms.in_order(offered)["arguments"] if offered else []
    if offered and any("array" not in node for node in nodes):
        yield offered
        yield forms.in_order(offered)
    yield None
    for count in range(len(names) + 1):
        if len(keys) >= count:
            yield forms.in_one_dict(keys[:count], names)
    yield forms.in_one_list(names)


def _is_a_dict(form: Form) -> bool:
    return bool(form and form["arguments"] and "dict" in form["arguments"][0])
