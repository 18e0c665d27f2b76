"""What a model does otherwise in training mode, as one real run in that mode shows.

The model is traced in evaluation mode, since that is what the proof covers. There, much code
passes a dropout rate of 0.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...child.code_places import ModelCode, place_of
from .recording import replaced_forward
from .stand_ins import drop_path_rate

_RANDOM = {"rand", "rand_like", "randn", "randn_like", "bernoulli", "bernoulli_", "uniform_"}
_RUNS = 3  # at most, where a model skips layers at random


class TrainingMode(TorchFunctionMode):  # type: ignore[misc]
    """`values` lists, for a module's path and a kind of operation, what each call got.

    That is the rate for "dropout", and whether it used the batch's statistics for "batch_norm".
    """

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[tuple[str, str], list[Any]] = {}
        self.random_places: dict[str, None] = {}  # of random draws that are no dropout
        self.dropout_places: dict[str, str] = {}  # of each module's last dropout
        self._open: list[tuple[str, Any, dict[str, list[Any]]]] = []

    def observe(self, root: Any, run: Callable[[], Any]) -> None:
        """Run the model in training mode. Afterwards it is as it was."""
        self._code = ModelCode(("torch",), sys._getframe())
        buffers = [(buffer, buffer.clone()) for buffer in root.buffers()]
        with ExitStack() as stack:
            stack.callback(root.eval)
            stack.enter_context(torch.no_grad())
            for path, module in root.named_modules():
                stack.enter_context(replaced_forward(module, self._watched(path, module)))
            root.train()
            for number in range(_RUNS):
                if not number or self.random_places:
                    with suppress(Exception), self:  # it may need labels
                        run()
            for buffer, values in buffers:
                if not torch.equal(buffer, values):
                    buffer.copy_(values)

    def _watched(self, path: str, module: Any) -> Callable[..., Any]:
        forward = module.forward

        def watched(*arguments: Any, **keywords: Any) -> Any:
            self._open.append((path, module, {}))
            try:
                return forward(*arguments, **keywords)
            finally:
                for kind, values in self._open.pop()[2].items():
                    self.values.setdefault((path, kind), values)

        watched.__wrapped__ = forward  # type: ignore[attr-defined]
        return watched

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        path, module, seen = self._open[-1] if self._open else ("", None, {})

        def given(at: int, *names: str) -> Any:
            return args[at] if at < len(args) else next(filter(None, map(kwargs.get, names)), 0)

        if name.startswith("dropout"):
            rate = given(1, "p") if given(2, "training", "train") else 0
            seen.setdefault("dropout", []).append(rate)
            self.dropout_places[path] = place_of(next(self._code.callers(), None))
        elif name == "scaled_dot_product_attention":
            seen.setdefault("dropout", []).append(given(4, "dropout_p"))
        elif name == "batch_norm":
            seen.setdefault(name, []).append(bool(given(5, "training")))
        elif name in _RANDOM and not drop_path_rate(module):
            self.random_places[place_of(next(self._code.callers(), None))] = None
        return function(*args, **kwargs)
