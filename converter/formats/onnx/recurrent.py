"""ONNX's LSTM, GRU and RNN as torch's layers."""

from collections.abc import Mapping

from ...tensors.operations import Join, ReorderGates
from ...tensors.values import Value
from .graph import GraphNode

# For each of torch's gates, its place among ONNX's, whose orders are i o f g and z r n.
GATES = {"LSTM": (0, 2, 3, 1), "GRU": (1, 0, 2), "RNN": (0,)}
_ACTIVATIONS = {"LSTM": ("Sigmoid", "Tanh", "Tanh"), "GRU": ("Sigmoid", "Tanh")}
_PEEPHOLES = 7  # the place of that input


def has_counterpart(node: GraphNode, values: Mapping[str, Value]) -> bool:
    """Return whether torch's layer can compute what the node does, from stored weights."""
    activations, usual = node.texts("activations"), _ACTIVATIONS.get(node.operation)
    stored = [values.get(name) for name in node.inputs[1:4] if name]
    return (
        all(value and len(value.tensor.shape) in (2, 3) for value in stored)
        and len(stored) > 1
        and (not usual or not activations or tuple(activations) in (usual, 2 * usual))
        and not (node.input(_PEEPHOLES) or node.has("clip") or node.integer("input_forget"))
        and (node.operation != "GRU" or bool(node.integer("linear_before_reset")))
        and node.texts("direction") != ["reverse"]
    )


def tensors_of(node: GraphNode, values: Mapping[str, Value], level: int) -> dict[str, Value]:
    """Return one level's tensors under torch's names. Raises ValueError if shapes do not fit."""
    gates, tensors = GATES[node.operation], {}
    directions = values[node.inputs[1]].tensor.shape[0]
    for direction, suffix in enumerate(("", "_reverse")[:directions]):
        parts = {
            "weight_ih": _of_direction(values[node.inputs[1]], direction),
            "weight_hh": _of_direction(values[node.inputs[2]], direction),
        }
        if node.input(3):
            both = _of_direction(values[node.inputs[3]], direction)
            halves = Join((both.tensor.shape[0] // 2,) * 2)
            parts.update(bias_ih=both.then(halves.inverse(0)), bias_hh=both.then(halves.inverse(1)))
        for name, value in parts.items():
            tensors[f"{name}_l{level}{suffix}"] = (
                value.then(ReorderGates(gates)) if gates[1:] else value
            )
    return tensors


def _of_direction(value: Value, direction: int) -> Value:
    directions, *shape = value.tensor.shape
    part = value.then(Join((1,) * directions).inverse(direction)) if directions > 1 else value
    return part.reshaped(shape)
