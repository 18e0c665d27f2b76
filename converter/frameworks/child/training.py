"""Runs a loaded model in training mode: forward, backward, and for some steps of an optimizer.

Nothing is dropped out meanwhile, and each request leaves the model's variables as they were.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from .arrays import Array
from .base import Arguments, Framework, Model, listed
from .building import resolve
from .dropouts import Dropouts
from .messages import Reply
from .running import Running
from .trainable import Gradients, LossOf

# Weights that are off by this share make about the noise by which two frameworks differ.
_JITTER = 2e-6
_JITTERED_RUNS = 2
_DESCENT = 0.05  # the share of the loss that a first step of plain SGD should take off

Arrays = dict[str, Array]
Result = tuple[list[float], Arrays]  # losses, and arrays by their names in the saved file


class Training:
    """The requests."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework

    def run_in_training(self, side: str, **request: Any) -> Reply:
        """As `run`, with a description of each dropout."""
        trainer = _Trainer(self._framework, self._framework.models[side], request["inputs"])
        with trainer.training(measures=True) as dropouts:
            reply = Running(self._framework).run(side, **request)
        return {**reply, "dropouts": dropouts.found}

    def backward(self, side: str, inputs: str, seeded: str, loss: str, **saving: Any) -> Reply:
        """Save each trained variable's gradient, and each buffer that the run changes.

        With no `loss`, the arrays in `seeded` are the gradients of the outputs of those numbers.
        """
        trainer = _Trainer(self._framework, self._framework.models[side], inputs)
        loss_of = trainer.loss(loss, seeded, lambda output, gradient: output * gradient)
        reply = trainer.saved(partial(trainer.one_pass, loss_of), **saving)
        return {**reply, "momenta": trainer.momenta()}

    def train_steps(
        self,
        side: str,
        inputs: str,
        seeded: str,
        loss: str,
        steps: int,
        optimizer: str,
        rate: float,
        **saving: Any,
    ) -> Reply:
        """Save what some steps add to each variable. With no `loss`, `seeded` holds the aims.

        With no `optimizer`, it is plain SGD, and with no `rate` that picks its own.
        """
        trainer = _Trainer(self._framework, self._framework.models[side], inputs, rate)

        def squares(output: Any, aim: Any) -> Any:
            return (output - aim) * (output - aim) / float(np.prod(tuple(aim.shape)))

        loss_of = trainer.loss(loss, seeded, squares)
        reply = trainer.saved(partial(trainer.some_steps, loss_of, steps, optimizer), **saving)
        return {**reply, "rate": trainer.rate}


class _Trainer:
    """One model and one batch."""

    def __init__(self, framework: Framework, model: Model, inputs: str, rate: float = 0) -> None:
        framework.use_device(model.device)
        self._framework, self._model, self.rate = framework, model, rate
        self._inputs = dict(np.load(inputs))
        self._loaded = self._values()

    def _arguments(self) -> Arguments:
        return self._framework.arguments(self._model, self._inputs)

    def _value(self, variable: Any) -> Array:
        return self._framework.values(self._framework.held_by(variable))

    def _values(self) -> Arrays:
        return {name: self._value(variable) for name, variable in self._model.variables.items()}

    @contextmanager
    def training(self, measures: bool = False) -> Iterator[Dropouts]:
        """Meanwhile the model is in training mode. Afterwards it is as it was loaded."""
        framework, model = self._framework, self._model
        dropouts = Dropouts(framework, model, measures)
        try:
            model.is_training = True
            framework.set_mode(model)
            with dropouts.turned_off():
                yield dropouts
        finally:
            model.is_training = False
            framework.set_mode(model)
            for name, values in self._loaded.items():
                framework.assign(model.variables[name], values)

    def loss(self, reference: str, seeded: str, term: Callable[[Any, Any], Any]) -> LossOf:
        """Return the user's loss, or the sum of a `term` for each output with a seeded array."""
        framework = self._framework
        if reference:
            function = resolve(reference, runs_again=False)
            parameters = inspect.signature(function).parameters.values()
            if sum(parameter.default is parameter.empty for parameter in parameters) < 2:
                return lambda result: framework.total(function(result))
            arguments, keywords = self._arguments()
            given = [*arguments, *keywords.values()]
            return lambda result: framework.total(
                function(result, given if given[1:] else given[0])
            )
        tensors = {int(at): framework.tensor(a, self._model) for at, a in np.load(seeded).items()}

        def seeded_loss(result: Any) -> Any:
            outputs = list(framework.outputs(result).values())
            first, *others = (framework.total(term(outputs[at], t)) for at, t in tensors.items())
            return sum(others, first)

        return seeded_loss

    def _gradients(self, loss_of: LossOf) -> tuple[float, Gradients]:
        loss, gradients = self._framework.gradients(self._model, self._arguments(), loss_of)
        values: Array = self._framework.values(loss)
        return float(values.flat[0]), gradients

    def _by_name(self, gradients: Gradients) -> Arrays:
        found = {}
        for name, variable in self._model.variables.items():
            if (identity := self._framework.identity(variable)) in gradients:
                values = self._framework.values(gradients[identity])
                found[name] = np.zeros_like(self._loaded[name]) if values is None else values
        return found

    def one_pass(self, loss_of: LossOf) -> Result:
        """Run forward and backward once."""
        loss, gradients = self._gradients(loss_of)
        by_name = self._by_name(gradients)
        arrays = {f"gradient {name}": values for name, values in by_name.items()}
        for name in self._model.variables.keys() - by_name.keys():
            values = self._value(self._model.variables[name])
            if values.dtype.kind == "f" and not np.array_equal(values, self._loaded[name], True):
                arrays[f"buffer {name}"] = values - self._loaded[name]
        return [loss], arrays

    def some_steps(self, loss_of: LossOf, steps: int, reference: str) -> Result:
        """Train on the one batch. The last loss is that after the last step."""
        framework, model, losses = self._framework, self._model, []
        before, optimizer, schedulers = self._values(), None, []
        if reference:
            made = framework.optimizer_from(resolve(reference, runs_again=False), model)
            optimizer, *schedulers = made if type(made) in (list, tuple) else [made]
        for _ in range(steps):
            loss, gradients = self._gradients(loss_of)
            losses.append(loss)
            if optimizer is None:
                self._descend(loss, gradients)
            else:
                framework.step(model, optimizer, gradients)
            for scheduler in schedulers:
                scheduler.step()
        after = self._values()
        loss, gradients = self._gradients(loss_of)
        updates = {
            f"update {name}": after[name] - before[name] for name in self._by_name(gradients)
        }
        return [*losses, loss], updates

    def _descend(self, loss: float, gradients: Gradients) -> None:
        variables, by_name = self._model.variables, self._by_name(gradients)
        names = {self._framework.identity(variables[name]): name for name in by_name}.values()
        if not self.rate:
            squares = sum(_length(by_name[name]) ** 2 for name in names)
            self.rate = float(f"{_DESCENT * abs(loss) / (squares or 1):.1e}")
        for name in names:
            values = self._value(variables[name]) - self.rate * by_name[name]
            self._framework.assign(variables[name], np.asarray(values))

    def saved(self, work: Callable[[], Result], result: str, measures_noise: bool) -> Reply:
        """Do the work, and save its arrays. Their noise is how far jittered weights move them."""
        with self.training():
            losses, arrays = work()
        noise, loss_noise = dict.fromkeys(arrays, 0.0), np.zeros(len(losses))
        for seed in range(_JITTERED_RUNS * measures_noise):
            with self.training():
                self._jitter(np.random.default_rng(seed))
                other_losses, others = work()
            loss_noise = np.maximum(loss_noise, np.abs(np.subtract(losses, other_losses)))
            for key in arrays.keys() & others.keys():
                noise[key] = max(noise[key], _length(arrays[key] - others[key]))
        turned = self._model.spec["transposed"]
        as_stored = {
            k: a.T if listed(k.partition(" ")[2], turned) else a for k, a in arrays.items()
        }
        np.savez(result, **as_stored)
        return {"losses": losses, "loss_noise": loss_noise.tolist(), "noise": noise}

    def _jitter(self, random: np.random.Generator) -> None:
        for name, values in self._loaded.items():
            if values.dtype.kind == "f":
                factors = 1 + 3 * _JITTER * (random.random(values.shape, "f4") - 0.5)
                self._framework.assign(self._model.variables[name], np.asarray(values * factors))

    def momenta(self) -> dict[str, float]:
        """Return the momentum that each variable's module states, if it does."""
        framework, stated = self._framework, {}
        for module in framework.modules(self._model.module):
            found = (getattr(module, name, None) for name in ("momentum", "_momentum"))
            if momentum := next((value for value in found if isinstance(value, float)), None):
                held = framework.held_variables(module).values()
                stated.update(dict.fromkeys(map(framework.identity, held), momentum))
        identities = ((name, framework.identity(v)) for name, v in self._model.variables.items())
        return {name: stated[identity] for name, identity in identities if identity in stated}


def _length(values: Array) -> float:
    return float(np.linalg.norm(np.ravel(values).astype("f8")))
