"""Watches a model as it runs: which layer is called with what, and when a variable is read."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np

from .base import Framework, Model
from .fingerprints import fingerprint
from .messages import Reply
from .structure import Structure

_MOST_CALLS = 4  # of one layer that are recorded; a cell is called once for each step


class _Stopped(BaseException):
    """The parent has seen enough. No model's `except Exception` must catch that."""


class _Watch:
    """One run of one model. Subclasses say what happens at a layer's call and a variable's read."""

    def __init__(self, framework: Framework, model: Model) -> None:
        self.framework, self.model = framework, model
        self.structure = Structure(framework, model)
        self._is_busy = False  # inside a layer, or inside our own handling of an event
        self._passed: list[str] = []  # the classes of the steps that ran since the last layer

    def at_layer(self, number: int, arguments: Any, call: Callable[[], Any]) -> Any:
        """Gives the layer's result, which `call` computes."""
        raise NotImplementedError

    def at_read(self, name: str) -> None:
        """Just before a variable is read outside any layer."""
        raise NotImplementedError

    def run(self, inputs: str, result: str) -> Reply:
        """Run the model, and save its outputs."""
        framework, model, structure = self.framework, self.model, self.structure
        framework.use_device(model.device)
        arguments = framework.arguments(model, dict(np.load(inputs)))
        with ExitStack() as stack:
            for number, layer in structure.layers.items():
                stack.callback(framework.wrap(layer, partial(self._on_layer, number)))
            for step in structure.steps:
                stack.callback(framework.wrap(step, partial(self._on_step, step)))
            stack.enter_context(framework.watching_reads(structure.modules, self._on_read))
            if model.training:
                stack.enter_context(framework.in_training(model.module, model.training))
            outputs = framework.outputs(framework.call(model, *arguments))
        arrays: list[Any] = [framework.values(output) for output in outputs.values()]
        np.savez(result, *arrays)
        return {"passed": self._passed, "paths": list(outputs)}

    def _on_layer(self, number: int, arguments: Any, call: Callable[[], Any]) -> Any:
        if self._is_busy:
            return call()
        self._is_busy = True
        result = self.at_layer(number, arguments, call)
        self._is_busy = False
        self._passed = self.framework.fused_steps(self.structure.layers[number])
        return result

    def _on_step(self, step: Any, arguments: Any, call: Callable[[], Any]) -> Any:
        self._passed += self.framework.fused_steps(step) or [type(step).__name__]
        return call()

    def _on_read(self, variable: Any) -> None:
        name = self.structure.names.get(self.framework.identity(variable))
        if name and not self._is_busy:
            self._is_busy = True
            self.at_read(name)
            self._is_busy = False

    def entering(self, number: int, arguments: Any) -> Reply:
        """What the parent is told of a layer's call."""
        return {"owner": number, "input": self._first(arguments), "passed": self._passed}

    def leaving(self, number: int, call: Callable[[], Any]) -> tuple[Any, list[Reply]]:
        """A layer's result, and the fingerprints of what it made, before any activation too."""
        results = self.framework.results(self.structure.layers[number], call)
        return results[-1], [found for result in results if (found := self._first(result))]

    def _first(self, node: Any) -> Reply | None:
        """The fingerprint of the first tensor, however it is nested."""
        if isinstance(node, (dict, list, tuple)):
            return next(filter(None, map(self._first, self.framework.items(node))), None)
        found = self.framework.values(node) if self.framework.is_tensor(node) else None
        return None if found is None else fingerprint(found)


class _Recording(_Watch):
    """Lists the events of a run."""

    def __init__(self, framework: Framework, model: Model) -> None:
        super().__init__(framework, model)
        self.events: list[Reply] = []
        self._counts: Counter[int | str] = Counter()

    def at_layer(self, number: int, arguments: Any, call: Callable[[], Any]) -> Any:
        self._counts[number] += 1
        if self._counts[number] > _MOST_CALLS and self.events[-1].get("owner") == number:
            return call()
        event = self.entering(number, arguments)  # first, since a layer may work in place
        result, event["outputs"] = self.leaving(number, call)
        self.events.append(event)
        return result

    def at_read(self, name: str) -> None:
        self._counts[name] += 1
        if self._counts[name] == 1:
            self.events.append({"read": name})


class _Following(_Watch):
    """Stops just before a variable that has no value yet is used, and asks the parent."""

    def __init__(self, tracer: Tracer, model: Model, wanted: set[str], quiet: set[str]) -> None:
        super().__init__(tracer.framework, model)
        self._tracer, self._wanted, self._quiet = tracer, wanted, quiet

    def at_layer(self, number: int, arguments: Any, call: Callable[[], Any]) -> Any:
        names = set(self.structure.owners[number]["variables"].values())
        if names & self._wanted:
            answer = self._ask(self.entering(number, arguments))
            while answer["order"] == "try":
                answer = self._ask({"outputs": self.leaving(number, call)[1]})
            self._wanted -= names
        return call()

    def at_read(self, name: str) -> None:
        if name in self._wanted and name not in self._quiet:
            self._ask({"read": name})
            self._wanted.discard(name)

    def _ask(self, event: Reply) -> Reply:
        answer = self._tracer.converse(event)
        if answer.get("order") not in ("try", "go on"):
            raise _Stopped
        self._tracer.assign(self.model, answer["values"])
        return answer


class Tracer:
    """The requests of `porting`."""

    def __init__(self, framework: Framework, converse: Callable[[Reply], Reply]) -> None:
        """`converse` sends a reply from the middle of a request, and gives the parent's answer."""
        self.framework, self.converse = framework, converse

    def assign(self, model: Model, values: dict[str, str]) -> None:
        """Give variables the arrays in these files, which are then removed."""
        self.framework.use_device(model.device)
        for name, path in values.items():
            variable = model.variables[name]
            self.framework.assign(variable, np.load(path).reshape(tuple(variable.shape)))
            os.unlink(path)

    def put(self, side: str, values: dict[str, str]) -> Reply:
        """Assign values between two runs."""
        self.assign(self.framework.models[side], values)
        return {}

    def describe(self, side: str) -> Reply:
        """The modules that hold variables, and the first name of each tied variable."""
        structure = Structure(self.framework, self.framework.models[side])
        return {"owners": structure.owners, "first_names": structure.first_names}

    def train(self, side: str, names: list[str]) -> Reply:
        """Have later runs put the modules around these variables in training mode."""
        model = self.framework.models[side]
        model.training = Structure(self.framework, model).around(set(names))
        return {}

    def record(self, side: str, inputs: str, result: str) -> Reply:
        """Run the model, and list its events."""
        recording = _Recording(self.framework, self.framework.models[side])
        return {**recording.run(inputs, result), "events": recording.events}

    def follow(
        self, side: str, inputs: str, result: str, wanted: list[str], quiet: list[str]
    ) -> Reply:
        """Run the model, asking for each wanted variable. A `quiet` one waits for its layer."""
        following = _Following(self, self.framework.models[side], set(wanted), set(quiet))
        with suppress(_Stopped):
            return {**following.run(inputs, result), "end": True}
        return {"end": True}
