"""Traces one loaded model, from the recording to the finished `Trace`."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch

from ...child.operator_rules import Rule
from ...child.traces import Gap, HeldTensor, Node, Ref, Trace, refs_in
from . import stand_ins
from .conditions import conditions_of
from .describing import held_tensors, modules_of
from .lowering import Lowering
from .mutations import Values
from .nodes import Known, Nodes
from .recording import Recording, Untraceable, replaced_forward
from .training_mode import TrainingMode

Run = Callable[[dict[str, Any]], Any]  # calls the model with these inputs
# Seconds, after which a picture keeps its size. Each padded window may double a side's formula.
_PATIENCE = 150
_MOST_GAPS = 8  # classes
_FOLLOWERS = ("mask", "type_ids", "decoder_")  # inputs whose sizes are those of the first
_DROPOUTS = ("dropout", "feature_dropout", "scaled_dot_product_attention")


def capture(
    root: Any,
    run: Run,
    inputs: dict[str, Any],
    axes: Mapping[str, Mapping[int, str]],
    stored: Mapping[str, Any],
    rules: Mapping[str, Sequence[Rule]],
) -> Trace:
    """Trace a model. `axes` names the free axes, and `stored` has its tensors by the file's names.

    A module that cannot be traced becomes a gap, with all others of its class.
    """
    held = held_tensors(root, stored)
    modules, gaps, training = modules_of(root, held), dict[str, Gap](), TrainingMode()
    with ExitStack() as stack:
        stack.callback(torch.backends.mha.set_fastpath_enabled, True)
        torch.backends.mha.set_fastpath_enabled(False)
        stack.enter_context(stand_ins.without_vmap())
        for module in root.modules():
            if forward := stand_ins.plain_forward(module):
                stack.enter_context(replaced_forward(module, forward))
        training.observe(root, lambda: run(inputs))
        opaque = {path: stand_ins.opaque_forward(own) for path, own in root.named_modules()}
        for _ in range(_MOST_GAPS):
            try:
                recording = _recorded(root, run, inputs, axes, opaque)
                break
            except Untraceable as error:
                if error.module in gaps:
                    raise
                for path, forward in _gap_forwards(root, error.module, run, inputs).items():
                    opaque[path], gaps[path] = forward, Gap(error.place, error.cause)
        else:
            raise ValueError(f"{len(gaps)} of its modules cannot be traced")
    walk = _Walk(recording, axes, held, rules, training, {p for p in opaque if opaque[p]})
    walk.run()
    nodes, shapes = walk.nodes, recording.fake_mode.shape_env
    return Trace(
        modules,
        held,
        recording.calls,
        list(nodes.by_id.values()),
        {name: values.tolist() for name, values in nodes.constants.items()},
        {node.arguments["name"]: node.shape for node in walk.named_inputs()},
        [nodes.named(code) for code in conditions_of(recording.guards, shapes, walk.traced_sizes)],
        gaps,
        list(dict.fromkeys(filter(None, [*training.random_places, *walk.untraced_dropouts()]))),
    )


def _recorded(
    root: Any,
    run: Run,
    inputs: dict[str, Any],
    axes: Mapping[str, Mapping[int, str]],
    opaque: Mapping[str, Any],
) -> Recording:
    has_free_picture = any("height" in own.values() for own in axes.values())
    recording = Recording(root, _PATIENCE if has_free_picture else float("inf"))
    with ExitStack() as stack:
        for path, module in root.named_modules():
            if opaque[path]:
                stack.enter_context(replaced_forward(module, opaque[path]))
        recording.run(run, inputs, {name: list(axes[name]) for name in inputs})
    return recording


def _gap_forwards(root: Any, path: str, run: Run, inputs: dict[str, Any]) -> dict[str, Any]:
    """Return stand-ins for the modules of one's class, from what each gives in a real run."""
    failing, found = type(root.get_submodule(path)), {}

    def noting(path: str, forward: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arguments: Any, **keywords: Any) -> Any:
            result = forward(*arguments, **keywords)
            found[path] = stand_ins.gap_forward(forward, result)
            return result

        noted.__signature__ = inspect.signature(forward)  # type: ignore[attr-defined]
        return noted

    with ExitStack() as stack, torch.no_grad():
        for own, module in root.named_modules():
            if type(module) is failing:
                stack.enter_context(replaced_forward(module, noting(own, module.forward)))
        run(inputs)
    return found


class _Walk:
    """Lowers a recording's graph in order, and gives its calls the new nodes."""

    def __init__(
        self,
        recording: Recording,
        axes: Mapping[str, Mapping[int, str]],
        held: list[HeldTensor],
        rules: Mapping[str, Sequence[Rule]],
        training: TrainingMode,
        opaque: set[str],
    ) -> None:
        self._recording, self._axes, self._training, self._opaque = (
            recording,
            axes,
            training,
            opaque,
        )
        self.traced_sizes: dict[str, int] = {}  # by the tracer's symbols
        self._held = {path: at for at, tensor in enumerate(held) for path in tensor.paths}
        self.nodes = Nodes(recording.fake_mode, self.symbols)
        self._lowering = Lowering(self.nodes, rules)
        self._values = Values(self.nodes, self._lowering.apply)
        self._counts: Counter[tuple[int, str]] = Counter()
        self._trained: set[Any] = set()  # the graph's nodes that depend on a parameter

    @cached_property
    def symbols(self) -> dict[str, str]:
        """Our name for each of the tracer's free sizes."""
        names, hints = dict[str, str](), dict[str, int]()
        for input_name, node in self._recording.inputs.items():
            for axis, word in self._axes[input_name].items():
                size = node.meta["val"].shape[axis]
                if isinstance(size, torch.SymInt) and size.node.expr.is_symbol:
                    self.traced_sizes[str(size.node.expr)] = size.node.hint
                    # A mask of another size would only be broadcast, or cut, by mistake.
                    is_bound = size.node.hint == hints.setdefault(word, size.node.hint) and any(
                        part in input_name for part in _FOLLOWERS
                    )
                    is_new = word in names.values() and not is_bound
                    names.setdefault(
                        str(size.node.expr), f"{input_name}_{word}" if is_new else word
                    )
        return names

    def run(self) -> None:
        recording, nodes = self._recording, self.nodes
        self._add_leaves()
        for event in recording.events:
            if not isinstance(event, int):
                self._lower(event)
            elif event in nodes.open_calls:
                result = self._values.resolved(recording.calls[event].result)
                recording.calls[event].result = nodes.plain(result)
                nodes.open_calls.pop()
            else:
                named = self._values.resolved(recording.calls[event].arguments)
                recording.calls[event].arguments = {n: nodes.plain(v) for n, v in named.items()}
                nodes.open_calls.append(event)
        for node, path in recording.state.items():
            if node in self._values.changed and path in self._held:
                raise ValueError(f"it changes its own tensor {path} as it runs")

    def named_inputs(self) -> list[Node]:
        """Return the inputs' nodes. Each that is a whole argument gets that argument's name."""
        inputs = [node for node in self.nodes.by_id.values() if node.operator == "input"]
        arguments = self._recording.calls[0].arguments
        for node in inputs:
            own = (name for name, value in arguments.items() if value == Ref(node.id))
            node.arguments["name"] = next(own, node.arguments["name"])
        return inputs

    def untraced_dropouts(self) -> Iterator[str]:
        """Yield the places of dropouts that the model's code reaches only in training mode."""
        calls = enumerate(self._recording.calls)
        traced = {call.module: self._counts[number, "dropout"] for number, call in calls}
        for path, place in self._training.dropout_places.items():
            rates = self._training.values.get((path, "dropout"), [])
            if path not in self._opaque and any(rates[traced.get(path, 0) :]):
                yield place

    def _add_leaves(self) -> None:
        recording, root = self._recording, self._recording.root
        for name, node in recording.inputs.items():
            self._values[node] = self.nodes.add("input", {"name": name}, node.meta["val"])
        real = {**dict(root.named_buffers()), **dict(root.named_parameters())}
        for node, path in recording.state.items():
            if path in self._held:
                arguments = {"index": self._held[path]}
                self._values[node] = self.nodes.add("held", arguments, node.meta["val"])
                self._trained.update([node] if real[path].requires_grad else [])
            elif real[path].requires_grad:  # as a constant, it would be neither loaded nor trained
                self._values[node] = self.nodes.add("unstored", {"name": path}, node.meta["val"])
            else:
                self._values[node] = Known(real[path].detach(), path.rpartition(".")[2])
        attributes = {
            id(value): name for module in root.modules() for name, value in vars(module).items()
        }
        for node, value in recording.attributes.items():
            if isinstance(value, torch.Tensor):
                self._values[node] = Known(value.detach(), attributes.get(id(value), ""))

    def _lower(self, node: Any) -> None:
        if node.op != "call_function":
            return
        tag, fake = self._recording.tags[node], node.meta.get("val")
        call, self.nodes.origin = self._recording.calls[tag.call], tag.origin
        is_trained = any(operand in self._trained for operand in node.all_input_nodes)
        name = getattr(getattr(node.target, "overloadpacket", None), "__name__", "")
        if call.module in self._opaque and isinstance(fake, torch.Tensor):
            inputs = list(refs_in(call.arguments))
            self._values[node] = self.nodes.add("opaque", {"inputs": inputs}, fake)
            is_trained = True
        elif name in ("detach", "detach_") and not is_trained:
            self._values[node] = self._values.resolved(node.args[0])
        elif name.removesuffix("_") in (*_DROPOUTS, "batch_norm"):
            self._lower_by_mode(node, name.removesuffix("_"), tag.call)
        else:
            self._lowering.of_node(node, self._values)
        if is_trained and isinstance(fake, torch.Tensor) and fake.is_floating_point():
            if tag.has_gradient:
                self._trained.update([] if name == "detach" else [node])
            elif isinstance(value := self._values.resolved(node), Ref):
                self._values[node] = self.nodes.add("detach", {"x": value}, fake)

    def _lower_by_mode(self, node: Any, name: str, call: int) -> None:
        """Lower a dropout or a batch norm as it is in training mode, under a name that says so."""
        kind = name if name == "batch_norm" else "dropout"
        seen = self._training.values.get((self._recording.calls[call].module, kind), [])
        at, self._counts[call, kind] = self._counts[call, kind], self._counts[call, kind] + 1
        arguments, fake = self._values.resolved(node.args), node.meta["val"]
        if name == "batch_norm":
            if not arguments[5] and seen[at : at + 1] == [True]:
                names = "x", "weight", "bias", "running_mean", "running_var", "", "momentum", "eps"
                named = {name: value for name, value in zip(names, arguments) if name}
                self._values[node] = self.nodes.add("running_batch_norm", named, fake)
            else:
                self._lowering.of_node(node, self._values)
        elif name == "scaled_dot_product_attention":
            arguments += [None, 0.0][len(arguments) - 3 :]
            arguments[4] = seen[at] if at < len(seen) else arguments[4]
            self._lowering.of_node(node, self._values, arguments)
        elif arguments[2] and arguments[1]:
            self._values[node] = self.nodes.add(
                "a dropout that is always on", {"x": arguments[0]}, fake
            )
        elif rate := (seen[at] if at < len(seen) else arguments[1]):
            self._values[node] = self.nodes.add(name, {"x": arguments[0], "p": rate}, fake)
        else:
            self._values[node] = arguments[0]
