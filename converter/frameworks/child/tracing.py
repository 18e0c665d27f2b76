"""Watches a model as it runs: which layer is called with what, and when a variable is read."""

from __future__ import annotations

import linecache
import os
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from . import layer_settings
from .base import Framework, Model
from .code_places import Journal, ModelCode
from .fingerprints import fingerprint
from .messages import Reply
from .structure import Structure

Call = partial[Any]  # a layer's, with its arguments
_MOST_CALLS = 4  # of one layer that are recorded; a cell is called once for each step


class _Stopped(BaseException):
    """The parent has seen enough. No model's `except Exception` must catch that."""


class _Watch:
    """One run of one model. Subclasses say what happens at a layer's call and a variable's read.

    With a `folder`, the run keeps a journal, and can save tensors there.
    """

    def __init__(self, framework: Framework, model: Model, folder: str) -> None:
        self.framework, self.model, self.folder = framework, model, folder
        self.structure = Structure(framework, model)
        self.journal: Journal | None = None
        self._is_busy = False  # inside a layer, or inside our own handling of an event

    def at_layer(self, number: int, arguments: Any, call: Call) -> Any:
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
            stack.enter_context(framework.watching_reads(structure.modules, self._on_read))
            if model.training:
                stack.enter_context(framework.in_training(model.module, model.training))
            if self.folder:
                for step in structure.steps:
                    stack.callback(framework.wrap(step, partial(self._on_step, step)))
                linecache.checkcache()
                code = ModelCode(framework.packages, sys._getframe())
                self.journal = Journal(code, model.origins)
                stack.enter_context(self.journal.tracing())
            returned = framework.call(model, *arguments)
        outputs = framework.outputs(returned)
        arrays: list[Any] = [framework.values(output) for output in outputs.values()]
        np.savez(result, *arrays)
        return {"paths": list(outputs), "journal": self.journal.entries if self.journal else []}

    @contextmanager
    def _busy(self) -> Iterator[None]:
        self._is_busy = True
        with self.journal.tracing(False) if self.journal else nullcontext():
            yield
        self._is_busy = False

    def _on_layer(self, number: int, arguments: Any, call: Any) -> Any:
        if self._is_busy:
            return call()
        with self._busy():
            if self.journal:
                layer = self.structure.layers[number]
                self.journal.add_module(layer, type(layer).__name__, number)
                for name in self.framework.fused_steps(layer):
                    self.journal.add_module(layer, name)
            return self.at_layer(number, arguments, call)

    def _on_step(self, step: Any, arguments: Any, call: Callable[[], Any]) -> Any:
        if self.journal and not self._is_busy:
            self.journal.add_module(step, layer_settings.shown(step))
        return call()

    def _on_read(self, variable: Any) -> None:
        name = self.structure.names.get(self.framework.identity(variable))
        if name and not self._is_busy:
            with self._busy():
                self.at_read(name)

    def first_tensor(self, node: Any) -> Any:
        """The first tensor in a layer's arguments or its result, however it is nested."""
        if isinstance(node, (dict, list, tuple)):
            found = map(self.first_tensor, self.framework.items(node))
            return next((tensor for tensor in found if tensor is not None), None)
        return node if self.framework.is_tensor(node) else None

    def seen(self, node: Any, saves: bool = False) -> Reply | None:
        """The fingerprint of the first tensor, and with `saves` a `file` that holds it."""
        if (tensor := self.first_tensor(node)) is None:
            return None
        values: Any = self.framework.values(tensor)
        if not saves:
            return fingerprint(values)
        np.save(path := f"{self.folder}/{uuid.uuid4().hex}.npy", values)
        return {**fingerprint(values), "file": path}

    def leaving(self, number: int, call: Call, saves: bool = False) -> tuple[Any, list[Reply]]:
        """A layer's result, and the fingerprints of what it made, before any activation too."""
        results = self.framework.results(self.structure.layers[number], call)
        return results[-1], [found for result in results if (found := self.seen(result, saves))]


class _Recording(_Watch):
    """Lists the events of a run."""

    def __init__(self, framework: Framework, model: Model, folder: str) -> None:
        super().__init__(framework, model, folder)
        self.events: list[Reply] = []
        self._counts: Counter[int | str] = Counter()

    def at_layer(self, number: int, arguments: Any, call: Call) -> Any:
        self._counts[number] += 1
        if self._counts[number] > _MOST_CALLS and self.events[-1].get("owner") == number:
            return call()
        saves = bool(self.folder)
        # The input comes first, since a layer may work in place.
        event: Reply = {"owner": number, "input": self.seen(arguments, saves)}
        if self.journal:
            event["entries"] = len(self.journal.entries)
        result, event["outputs"] = self.leaving(number, call, saves)
        self.events.append(event)
        return result

    def at_read(self, name: str) -> None:
        self._counts[name] += 1
        if self._counts[name] == 1:
            self.events.append({"read": name})


class _Following(_Watch):
    """Stops just before a variable that has no value yet is used, and asks the parent.

    The parent orders it to "look" at the layer's input, to "try" the layer, or to "go on". An order
    may hand it files for the layer's `input` and `output`, and so may `handed`, by the layer.
    """

    def __init__(self, tracer: Tracer, model: Model, request: Reply) -> None:
        super().__init__(tracer.framework, model, request["folder"])
        self._tracer, self._handed = tracer, request["handed"]
        self._wanted, self._quiet = set(request["wanted"]), set(request["quiet"])

    def at_layer(self, number: int, arguments: Any, call: Call) -> Any:
        names = set(self.structure.owners[number]["variables"].values())
        handed = self._handed.pop(str(number), {})
        if names & self._wanted:
            answer = self._ask({"owner": number, "input": self.seen(arguments)})
            while answer["order"] != "go on":
                self.framework.recompute_weights(self.structure.layers[number])
                answer = self._ask(self._obey(answer, number, arguments, call))
            self.framework.recompute_weights(self.structure.layers[number])
            self._wanted -= names
            handed = {**handed, **answer}
        if handed.get("input"):
            values, tensor = np.load(handed["input"]), self.first_tensor(arguments)
            if values.shape == tuple(tensor.shape):  # a skip connection may hold it too
                self.framework.overwrite(tensor, values)
            call = self._with_input(call, arguments, handed["input"])
        result = call()
        if handed.get("output"):
            return _replaced(result, self.first_tensor(result), self._tensor_in(handed["output"]))
        return result

    def _obey(self, order: Reply, number: int, arguments: Any, call: Call) -> Reply:
        if order["order"] == "look":
            entries = self.journal.entries if self.journal else []
            return {"input": self.seen(arguments, saves=True), "journal": entries}
        if order.get("input"):
            call = self._with_input(call, arguments, order["input"])
        layer, settings = self.structure.layers[number], order.get("settings", {})
        try:
            with layer_settings.changed(self.framework.configured(layer), settings):
                return {"outputs": self.leaving(number, call, order.get("saves", False))[1]}
        except Exception:
            if order.get("input") or settings:  # the layer need not take what it is handed
                return {"outputs": []}
            raise

    def _tensor_in(self, path: str) -> Any:
        return self.framework.tensor(np.load(path), self.model)

    def _with_input(self, call: Call, arguments: Any, path: str) -> Call:
        given = [call.args, call.keywords]
        args, keywords = _replaced(given, self.first_tensor(arguments), self._tensor_in(path))
        return partial(call.func, *args, **keywords)

    def at_read(self, name: str) -> None:
        if name in self._wanted and name not in self._quiet:
            self._ask({"read": name})
            self._wanted.discard(name)

    def _ask(self, event: Reply) -> Reply:
        answer = self._tracer.converse(event)
        if answer.get("order") not in ("look", "try", "go on"):
            raise _Stopped
        self._tracer.assign(self.model, answer["values"])
        return answer


def _replaced(node: Any, old: Any, new: Any) -> Any:
    """Return plain lists, tuples and dicts with one tensor in place of another."""
    if type(node) in (list, tuple):
        return type(node)(_replaced(item, old, new) for item in node)
    if type(node) is dict:
        return {key: _replaced(item, old, new) for key, item in node.items()}
    return new if node is old else node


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

    def record(self, side: str, inputs: str, result: str, folder: str = "") -> Reply:
        """Run the model, and list its events. With a folder, each layer's tensors go there."""
        recording = _Recording(self.framework, self.framework.models[side], folder)
        return {**recording.run(inputs, result), "events": recording.events}

    def follow(self, side: str, inputs: str, result: str, **request: Any) -> Reply:
        """Run the model, asking for each `wanted` variable. A `quiet` one waits for its layer."""
        following = _Following(self, self.framework.models[side], request)
        with suppress(_Stopped):
            return {**following.run(inputs, result), "end": True}
        return {"end": True}
