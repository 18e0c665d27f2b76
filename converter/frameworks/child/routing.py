"""Sees to which of its experts a model sends its tokens, and where that choice was a near tie."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from .base import Framework
from .messages import ROUTERS, Reply

_EXPERTS = re.compile(r"(routed_|local_)?experts")
_NEAR = 2e-5  # of a token's largest score: some ten times what two frameworks differ by


class _Bank:
    """The experts of one block: a list of modules, or one module with stacked weights."""

    def __init__(self, framework: Framework, holder: Any, router: Any) -> None:
        self._framework, self._holder, self._router = framework, holder, router
        self._members = {int(n): m for n, m in framework.below(holder).items() if n.isdecimal()}
        stacks = [
            variable.shape[0]
            for variable in framework.held_variables(holder).values()
            if len(variable.shape) == 3
        ]
        self.count = len(self._members) or int(min(stacks, default=0))
        self.reached: set[int] = set()
        self._choices = 0  # of an expert for a token
        self._scores: Any = None

    def watch(self, stack: ExitStack) -> None:
        """Until the stack is left."""
        wrap = self._framework.wrap
        for number, member in self._members.items():
            stack.callback(wrap(member, partial(self._on_member, number)))
        if not self._members:
            stack.callback(wrap(self._holder, self._on_stack))
        if self._router is not None:
            stack.callback(wrap(self._router, self._on_router))

    def _tensors(self, given: Any) -> list[Any]:
        return self._framework.top_tensors([*given[0], *given[1].values()])

    def _on_member(self, number: int, given: Any, call: Callable[[], Any]) -> Any:
        for tensor in self._tensors(given)[:1]:
            if tokens := int(np.prod(tuple(tensor.shape)[:-1])):
                self.reached.add(number)
                self._choices += tokens
        return call()

    def _on_stack(self, given: Any, call: Callable[[], Any]) -> Any:
        for tensor in self._tensors(given):
            if "int" in str(tensor.dtype).lower():
                picks: Any = self._framework.values(tensor)
                self.reached.update(np.unique(picks[picks < self.count]).tolist())
                self._choices += picks.size
        return call()

    def _on_router(self, given: Any, call: Callable[[], Any]) -> Any:
        result = call()
        for tensor in self._framework.top_tensors(result):
            if tuple(tensor.shape)[-1:] == (self.count,):
                self._scores = np.asarray(self._framework.values(tensor)).reshape(-1, self.count)
                break
        return result

    def near_ties(self) -> list[int]:
        """The tokens whose last chosen expert has nearly the score of the next best."""
        scores = self._scores
        if scores is None or not 0 < (chosen := self._choices // max(len(scores), 1)) < self.count:
            return []
        for name, bias in self._framework.held_variables(self._router).items():
            if "correction" in name:  # DeepSeek's routers choose by a corrected sigmoid
                scores = 0.5 + 0.5 * np.tanh(scores / 2) + self._framework.values(bias)
        ranked = np.sort(scores)[:, ::-1]
        margins = ranked[:, chosen - 1] - ranked[:, chosen]
        return list(np.flatnonzero(margins < _NEAR * np.abs(ranked).max(1)).tolist())


class Routing:
    """All of a model's experts, during one run."""

    def __init__(self, framework: Framework, root: Any, stack: ExitStack) -> None:
        self._banks = []
        for module in framework.modules(root):
            below = framework.below(module)
            router = next((child for name, child in below.items() if name in ROUTERS), None)
            for name, holder in below.items():
                if _EXPERTS.fullmatch(name) and (bank := _Bank(framework, holder, router)).count:
                    bank.watch(stack)
                    self._banks.append(bank)

    def report(self) -> Reply:
        """For each block whether each expert got a token; and the tokens with a near tie."""
        experts = [[at in bank.reached for at in range(bank.count)] for bank in self._banks]
        ties = {token for bank in self._banks for token in bank.near_ties()}
        return {"experts": experts, "near_ties": sorted(ties)}
