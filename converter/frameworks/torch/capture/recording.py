"""Has `torch.export` run a model with free axes, and records its graph and its modules' calls.

The graph is taken as the model returns. The later passes of `torch.export` would only drop what
is needed here: the arguments of each module's call, and the lines that the nodes come from.
"""

from __future__ import annotations

import dataclasses
import inspect
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch.fx.experimental import proxy_tensor

from ...child.code_places import ModelCode, place_of
from ...child.results import children_of
from ...child.traces import Call, Nest
from .source_lines import Origin, origin_in, passing_answer

_DEEPEST = 6  # levels of a module's argument or result that are searched for tensors


class Tag(NamedTuple):
    """Where a node of the graph was made."""

    call: int
    origin: Origin
    has_gradient: bool


class Untraceable(Exception):
    """A module's code depends on the values of a tensor."""

    def __init__(self, module: str, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
        self.module, self.place, self.cause = module, place, cause


class _Finished(BaseException):
    """Ends `torch.export` once the model has returned."""


class _Overdue(BaseException):
    """Ends it past the deadline. No code of the model's may catch this."""


class Recording:
    """One traced run. Arguments and results of `calls` hold the graph's nodes."""

    def __init__(self, root: Any, seconds: float) -> None:
        self.root, self._deadline = root, time.monotonic() + seconds
        self.calls: list[Call] = []
        self.tags: dict[Any, Tag] = {}  # by node
        self.inputs: dict[str, Any] = {}  # the node of each
        self.state: dict[Any, str] = {}  # the path of a parameter or a buffer, by its node
        self.attributes: dict[Any, Any] = {}  # any other real tensor, by its node
        self.guards: list[tuple[Any, Any]] = []  # each with its operator; None for the model's own
        self.events: list[Any] = []  # each node, and each call's number as it starts and ends
        self._open: list[tuple[int, FrameType | None]] = []  # calls, with the frames that made them
        self._operator: Any = None

    def run(
        self,
        call: Callable[[dict[str, Any]], Any],
        tensors: dict[str, Any],
        free: Mapping[str, list[int]],
    ) -> None:
        """Trace `call`, which passes `tensors` to the model. `free` lists the axes of each."""
        recording, root = self, self.root

        class Flat(torch.nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                self.model = root

            def forward(self, *fakes: Any) -> None:
                recording._record(call, dict(zip(tensors, fakes)))
                raise _Finished

        axes = tuple(dict.fromkeys(free[name], torch.export.Dim.AUTO) for name in tensors)
        with suppress(_Finished), torch.enable_grad():
            torch.export.export(
                Flat(), tuple(tensors.values()), dynamic_shapes=(axes,), strict=False
            )

    def _record(self, call: Callable[[dict[str, Any]], Any], fakes: dict[str, Any]) -> None:
        self._tracer = proxy_tensor.get_proxy_mode().tracer
        self._code = ModelCode(("torch", "sympy"), sys._getframe())
        self.fake_mode = next(iter(fakes.values())).fake_mode
        self.inputs = {name: self._node_of(fake) for name, fake in fakes.items()}
        for path, module in self.root.named_modules():
            for name, fake in (*module._parameters.items(), *module._buffers.items()):
                if fake is not None and (node := self._node_of(fake)) is not None:
                    self.state.setdefault(node, f"{path}.{name}".lstrip("."))
        with self._tagging_nodes(), self._watching_calls(), self._watching_guards():
            try:
                call(fakes)
            except Exception as error:
                raise self._explained(error) from error
            except _Overdue:
                raise TimeoutError("the formulas of its free sizes grow too long") from None
        for node in self._tracer.graph.find_nodes(op="get_attr"):
            self.attributes[node] = attrgetter(node.target)(self._tracer.root)

    def _node_of(self, value: Any) -> Any:
        slot = proxy_tensor.get_proxy_slot(value, self._tracer, None)
        if slot is None:
            return None
        return (slot.force() if isinstance(value, torch.SymInt) else slot.proxy).node

    def _explained(self, error: Exception) -> Untraceable:
        """Return an error that names the innermost open module, and the model's failing line."""
        place, traceback = "", error.__traceback__
        while traceback:
            if self._code.holds(traceback.tb_frame):
                place = f"{traceback.tb_frame.f_code.co_filename}:{traceback.tb_lineno}"
            traceback = traceback.tb_next
        cause = next(iter(str(error).strip().splitlines()), "")
        cause = f"it cannot be traced ({type(error).__name__}: {cause:.200})"
        if "DataDependent" in type(error).__name__ or ".numpy()" in cause:
            cause = "what it does depends on the values of a tensor"
        return Untraceable(self.calls[self._open[-1][0]].module if self._open else "", place, cause)

    @contextmanager
    def _tagging_nodes(self) -> Iterator[None]:
        create = self._tracer.create_node

        def create_tagged(*arguments: Any, **keywords: Any) -> Any:
            node = create(*arguments, **keywords)
            call, caller = self._open[-1] if self._open else (0, None)
            origin = origin_in(self._code, call, caller)
            self.tags[node] = Tag(call, origin, torch.is_grad_enabled())
            self.events.append(node)
            if isinstance(node.target, torch._ops.OpOverload):
                self._operator = node.target
            return node

        with patch.object(self._tracer, "create_node", create_tagged):
            yield

    @contextmanager
    def _watching_calls(self) -> Iterator[None]:
        """Wraps each `forward`, since some models call that and so go past any hook."""
        with ExitStack() as stack:
            for path, module in self.root.named_modules():
                stack.enter_context(replaced_forward(module, self._watched(path, module.forward)))
            yield

    def _watched(self, path: str, forward: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(forward)

        def watched(*arguments: Any, **keywords: Any) -> Any:
            if time.monotonic() > self._deadline:
                raise _Overdue
            given = _by_name(signature, arguments, keywords)
            named = {name: self._nested(value) for name, value in given.items()}
            caller, number = next(self._code.callers(), None), len(self.calls)
            parent = self._open[-1][0] if self._open else -1
            call = Call(path, parent, named, place=place_of(caller))
            self.calls.append(call)
            self._open.append((number, caller))
            self.events.append(number)
            result = forward(*arguments, **keywords)
            call.result = self._nested(result, is_whole=not number)
            self._open.pop()
            self.events.append(number)
            return result

        watched.__signature__ = signature  # type: ignore[attr-defined]
        return watched

    def _nested(self, value: Any, depth: int = 0, is_whole: bool = False) -> Any:
        """Return a value with nodes for its tensors. `is_whole` searches objects of any class."""
        if isinstance(value, (torch.Tensor, torch.SymInt)):
            return self._node_of(value)
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        is_plain = isinstance(value, (list, tuple, Mapping)) or dataclasses.is_dataclass(value)
        if depth > _DEEPEST or not (is_plain or is_whole):
            return None
        children = dict(children_of(value))
        items = [self._nested(item, depth + 1, is_whole) for item in children.values()]
        if isinstance(value, list):
            return items
        if isinstance(value, tuple) and not hasattr(value, "_fields"):
            return Nest(items)
        return Nest(items, list(children)) if is_plain or children else None

    @contextmanager
    def _watching_guards(self) -> Iterator[None]:
        """Note each assumption on sizes, and whether the model's code or an operator made it."""
        decide, shapes = torch.SymBool.__bool__, self.fake_mode.shape_env
        recording, truth = self, torch.Tensor.__bool__

        class Guards(list[Any]):
            def append(self, guard: Any) -> None:
                super().append(guard)
                recording.guards.append((guard.expr, recording._operator))

        def passing(frame: FrameType) -> bool | None:
            return passing_answer(frame) if self._code.holds(frame) else None

        def decided_by_values(tensor: Any) -> bool:
            answer = passing(sys._getframe(1))
            return bool(truth(tensor)) if answer is None else answer

        def decided(condition: Any) -> bool:
            if condition.node.hint is None and (passes := passing(sys._getframe(1))) is not None:
                return passes
            answer: bool = decide(condition)
            if self._code.holds(sys._getframe(1)):
                expression = condition.node.expr
                self.guards.append((expression if answer else ~expression, None))
            return answer

        shapes.guards = Guards(shapes.guards)
        with (
            patch.object(torch.SymBool, "__bool__", decided),
            patch.object(torch.Tensor, "__bool__", decided_by_values),
        ):
            yield


@contextmanager
def replaced_forward(module: Any, forward: Callable[..., Any]) -> Iterator[None]:
    """Meanwhile the module computes with `forward`."""
    earlier = vars(module).get("forward")
    vars(module)["forward"] = forward
    try:
        yield
    finally:
        vars(module).pop("forward", None)
        vars(module).update({"forward": earlier} if earlier else {})


def _by_name(
    signature: inspect.Signature, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Return a call's arguments in the order of its function's parameters."""
    named: dict[str, Any] = {}
    for name, value in signature.bind_partial(*arguments, **keywords).arguments.items():
        kind = signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            named.update({f"{name}_{at}" if at else name: item for at, item in enumerate(value)})
        else:
            named.update(value if kind is inspect.Parameter.VAR_KEYWORD else {name: value})
    return named
