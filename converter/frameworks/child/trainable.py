"""How to have a framework's model train. The backward level needs it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Protocol
from unittest.mock import patch

from .watchable import DROPOUTS, Watchable

Gradients = dict[Any, Any]  # by the identity of each trained variable; None where none arrives
LossOf = Callable[[Any], Any]  # from a model's result to one number, as a tensor
RANDOM_MODULE = re.compile(
    r"(Dropout(\dd|Ext)?|DropPath|DropConnect|DropBlock\w*|StochasticDepth|GaussianNoise)$", re.I
)
_RATE_AT = 4  # the place of `dropout_p` among the arguments of a fused attention


class DropoutWatcher(Protocol):
    """Whoever takes the place of a model's dropouts."""

    def instead_of(self, module: Any, call: partial[Any]) -> Any:
        """Return what a dropout's call is to give. `module` is None for a function."""

    def note_rate(self, name: str, rate: float) -> None:
        """Take note of a dropout that lies inside another operation, and has been turned off."""


class Trainable(Watchable):
    """The defaults suit a framework whose tensors have `backward`, and variables `grad`."""

    def set_mode(self, model: Any) -> None:
        """Put a model in training or evaluation mode, as its `is_training` says."""
        model.module.train() if model.is_training else model.module.eval()

    def total(self, tensor: Any) -> Any:
        """The sum of a tensor's values, as a tensor."""
        return tensor.sum()

    def held_by(self, variable: Any) -> Any:
        """A variable's value, as a tensor."""
        return variable

    def clear_gradient(self, variable: Any) -> None:
        """Have a variable hold no gradient."""
        variable.grad = None

    def gradients(self, model: Any, arguments: Any, loss_of: LossOf) -> tuple[Any, Gradients]:
        """Run a model forward, which updates its buffers, and backward. Gives the loss too."""
        trained = list(filter(self.is_trained, model.module.parameters()))
        for variable in trained:
            self.clear_gradient(variable)
        loss = loss_of(model.module(*arguments[0], **arguments[1]))
        if getattr(loss, "requires_grad", True):  # all of the model may be cut off
            loss.backward()
        return loss, {id(variable): variable.grad for variable in trained}

    def optimizer_from(self, make: Callable[[Any], Any], model: Any) -> Any:
        """What the user's function makes for a model."""
        return make(model.module)

    def step(self, model: Any, optimizer: Any, gradients: Gradients) -> None:
        """Have an optimizer apply the gradients that were computed last."""
        optimizer.step()

    def dropout_holders(self) -> list[Any]:
        """The Python modules that have its dropout functions."""
        return [self.functional]

    @contextmanager
    def replacing_dropouts(self, model: Any, watcher: DropoutWatcher) -> Iterator[None]:
        """Meanwhile, a watcher takes the place of each random module and dropout function."""

        def instead(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            return watcher.instead_of(None, partial(function, *arguments, **keywords))

        def attend(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            if len(arguments) > _RATE_AT:
                rate = arguments[_RATE_AT]
                arguments = (*arguments[:_RATE_AT], 0.0, *arguments[_RATE_AT + 1 :])
            else:
                rate = keywords.pop("dropout_p", 0.0)
            watcher.note_rate("attention", rate * keywords.get("training", True))
            return function(*arguments, **keywords)

        def around(module: Any, given: Any, call: Any) -> Any:
            return watcher.instead_of(module, call)

        stand_ins = {**dict.fromkeys(DROPOUTS, instead), "scaled_dot_product_attention": attend}
        with ExitStack() as stack:
            for module in self.modules(model.module):
                if RANDOM_MODULE.search(type(module).__name__) and not self.below(module):
                    stack.callback(self.wrap(module, partial(around, module)))
            for holder in self.dropout_holders():
                for name, stand_in in stand_ins.items():
                    if function := getattr(holder, name, None):
                        stack.enter_context(patch.object(holder, name, partial(stand_in, function)))
            yield
