"""Sorts a model's modules into layers, holders of loose variables, and steps with no variables."""

from __future__ import annotations

from typing import Any

from .base import Framework, Model
from .layer_settings import epsilon_of, settings_of
from .messages import Reply

_SIZE_WORDS = ("head", "group", "rotary")


class Structure:
    """A layer holds variables, and no module below it holds any others."""

    def __init__(self, framework: Framework, model: Model) -> None:
        self._framework = framework
        self.names: dict[Any, str] = {}  # the file's first name for each variable, by its identity
        self.first_names = {
            name: self.names.setdefault(framework.identity(variable), name)
            for name, variable in model.variables.items()
        }
        self.modules: list[Any] = []
        self.owners: list[Reply] = []  # a description of each module that holds variables
        self.layers: dict[int, Any] = {}  # by their places among the owners
        self.steps: list[Any] = []
        self._seen: set[int] = set()
        self._visit(model.module, "", [])

    def _visit(self, module: Any, path: str, outer_sizes: list[int]) -> None:
        if id(module) in self._seen:
            return
        self._seen.add(id(module))
        self.modules.append(module)
        variables, below = self._own(module), self._framework.below(module)
        sizes = list(dict.fromkeys([*_sizes(module), *outer_sizes]))
        if variables:
            is_layer = self._names_below(module) <= {
                self._name(held) for held in variables.values()
            }
            self.owners.append(
                {**self._described(module, path, variables, sizes), "is_layer": is_layer}
            )
            if is_layer:
                self.layers[len(self.owners) - 1] = module
                return
        elif not below:
            self.steps.append(module)
        for name, inner in below.items():
            self._visit(inner, f"{path}.{name}".lstrip("."), sizes)

    def around(self, names: set[str]) -> list[Any]:
        """The modules that hold one of these variables, however deep, and are no layers."""
        layers = set(map(id, self.layers.values()))
        return [
            module
            for module in self.modules
            if id(module) not in layers
            if names & {*self._names_below(module), *map(self._name, self._own(module).values())}
        ]

    def _name(self, variable: Any) -> str:
        return self.names.get(self._framework.identity(variable), "")

    def _own(self, module: Any) -> dict[str, Any]:
        return {
            leaf: variable
            for leaf, variable in self._framework.held_variables(module).items()
            if self._name(variable)
        }

    def _names_below(self, module: Any) -> set[str]:
        names = set()
        for inner in self._framework.below(module).values():
            names |= {*map(self._name, self._own(inner).values()), *self._names_below(inner)}
        return names

    def _described(
        self, module: Any, path: str, variables: dict[str, Any], sizes: list[int]
    ) -> Reply:
        names = {leaf: self._name(variable) for leaf, variable in variables.items()}
        is_trained = self._framework.is_trained
        return {
            "module": self._framework.layer_name(path, list(names.values())),
            "kind": type(module).__name__,
            "variables": names,
            "trained": [self._name(held) for held in filter(is_trained, variables.values())],
            "epsilon": epsilon_of(module),
            "zeroed_row": self._framework.zeroed_row(module),
            "sizes": sizes,
            "settings": settings_of(module),
            "norm_axis": self._framework.norm_axis(module),
        }


def _sizes(module: Any) -> list[int]:
    """Its attributes that may be a number of heads, or their size."""
    return [
        value
        for name, value in vars(module).items()
        if type(value) is int and value > 1 and any(word in name for word in _SIZE_WORDS)
    ]
