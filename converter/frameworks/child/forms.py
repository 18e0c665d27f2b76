"""The form of a call: how arrays and other values are nested in a model's arguments.

A form is JSON, so that the other model can try it too. It is `{"arguments": [...], "keywords":
{...}}`, and each node below is `{"array": name}`, `{"value": constant}`, `{"list": [...]}`,
`{"tuple": [...]}` or `{"dict": {...}}`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import Array

Node = dict[str, Any]


class Example:
    """The call that the user's function describes.

    A tuple holds the arguments, and a dict of the model's parameter names holds keywords. So does
    a list, if the model needs that many. Anything else is the only argument.
    """

    def __init__(
        self,
        given: Any,
        parameters: Sequence[str],
        required: int,
        values_of: Callable[[Any], Array | None],
    ) -> None:
        self.arrays: dict[str, Array] = {}
        self.is_plain = True  # its constants are all JSON
        self._values_of = values_of
        keywords: dict[str, Any] = {}
        if isinstance(given, Mapping) and set(given) <= set(parameters):
            keywords = dict(given)
            arguments = [keywords.pop(name) for name in parameters[:1] if name in keywords]
        elif isinstance(given, tuple) or (isinstance(given, list) and required > 1):
            arguments = list(given)
        else:
            arguments = [given]
        names = [*parameters, *(f"input_{at}" for at in range(len(parameters), len(arguments)))]
        self.form: Node = {
            "arguments": [self._node(value, name) for value, name in zip(arguments, names)],
            "keywords": {name: self._node(value, name) for name, value in keywords.items()},
        }

    def _node(self, value: Any, name: str) -> Node:
        if isinstance(value, Mapping):
            return {"dict": {key: self._node(item, str(key)) for key, item in value.items()}}
        if isinstance(value, (list, tuple)):
            items = [self._node(item, f"{name}_{at}") for at, item in enumerate(value)]
            return {"tuple" if isinstance(value, tuple) else "list": items}
        if (array := self._values_of(value)) is None:
            self.is_plain &= value is None or type(value) in (bool, int, float, str)
            return {"value": value}
        while name in self.arrays:
            name += "_"
        self.arrays[name] = array.astype("f4") if array.dtype.kind == "f" else array
        return {"array": name}

    def matched(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Return its arrays, each replaced by the input that fits it, if one does.

        A name counts first, then the shape in any usual order of the axes, and then the rank.
        """
        found, free = {}, dict(inputs)
        for evidence in ("name", "shape", "rank"):
            for name, own in self.arrays.items():
                fitting = (key for key in free if _fits(evidence, free[key], own, key == name))
                if name not in found and (key := next(fitting, None)):
                    found[name] = _like(own, free.pop(key))
        return {**self.arrays, **found}


def _orders(values: Array) -> Iterator[Array]:
    yield values
    if values.ndim > 2:
        yield from (np.moveaxis(values, 1, -1), np.moveaxis(values, -1, 1), values.swapaxes(0, 1))


def _fits(evidence: str, values: Array, own: Array, has_its_name: bool) -> bool:
    if evidence == "name":
        return has_its_name and values.ndim == own.ndim
    if (values.dtype.kind == "f") != (own.dtype.kind == "f") and own.ndim > 1:
        return False
    if evidence == "shape":
        return any(ordered.shape == own.shape for ordered in _orders(values))
    return bool(values.ndim == own.ndim)


def _like(own: Array, values: Array) -> Array:
    ordered = next((ordered for ordered in _orders(values) if ordered.shape == own.shape), values)
    return ordered.astype(own.dtype, order="C")


def filled(form: Node, tensors: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Return the arguments and keywords of a form, with these tensors in it."""

    def value_of(node: Node) -> Any:
        [(kind, content)] = node.items()
        if kind == "dict":
            return {key: value_of(item) for key, item in content.items()}
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(value_of, content))
        return tensors[content] if kind == "array" else content

    keywords = {name: value_of(node) for name, node in form["keywords"].items()}
    return [value_of(node) for node in form["arguments"]], keywords


def in_order(form: Node) -> Node:
    """Return a form with its keywords as further arguments, for a model of other names."""
    return {"arguments": [*form["arguments"], *form["keywords"].values()], "keywords": {}}


def in_one_dict(keys: Sequence[Any], names: Sequence[str]) -> Node:
    """Return the form that passes the arrays in one dict: the first under `keys`."""
    entries = {key: {"array": name} for key, name in zip([*keys, *names[len(keys) :]], names)}
    return {"arguments": [{"dict": entries}], "keywords": {}}


def in_one_list(names: Sequence[str]) -> Node:
    """Return the form that passes the arrays in one list."""
    return {"arguments": [{"list": [{"array": name} for name in names]}], "keywords": {}}
