"""TensorFlow 1's recurrent cells, which have one kernel for the input and the state."""

import re
from collections.abc import Callable, Mapping

from ...common.errors import UsageError
from ...common.records import Config
from ...common.remarks import Code, Remark
from ...tensors.blobs import Blob
from ...tensors.operations import Join, ReorderGates, Shift, Transpose
from ...tensors.tensor import Tensor
from ...tensors.values import Value
from ..checkpoint import Restored
from ..containers.protobuf import Message
from . import graph

_KERNEL = re.compile(r"(?P<cell>(.*/)?\w*(?P<kind>lstm|rnn)_cell(_\d+)?)/(kernel|weights)")
_BIASES = ("bias", "biases")
_GATES = {"lstm": 4, "rnn": 1}
_FROM_IJFO = ReorderGates((0, 2, 1, 3))
_SETTING = "forget_bias"


def kernels_in(tensors: Mapping[str, Tensor]) -> dict[str, re.Match[str]]:
    """Return the kernels of plain cells. Peepholes or a projection make a cell another kind."""
    found = {}
    for name in tensors:
        if "_cell" in name and (match := _KERNEL.fullmatch(name)) and len(tensors[name].shape) == 2:
            rows, columns = tensors[name].shape
            others = ("recurrent_kernel", "w_f_diag", "projection/kernel", "projection/weights")
            is_plain = not any(f"{match['cell']}/{leaf}" in tensors for leaf in others)
            width, left = divmod(columns, _GATES[match["kind"]])
            if is_plain and not left and 0 < width < rows:
                found[name] = match
    return found


def as_keras_cells(
    meta: Callable[[], Blob | None], values: dict[str, Value], settings: Config
) -> Restored:
    """Return the values with each cell as Keras stores it. `meta` gives the saved graph."""
    result, assumed = dict(values), []
    kernels = kernels_in({name: value.tensor for name, value in values.items()})
    saved = meta() if _SETTING not in settings else None
    in_graph = _forget_biases(saved) if saved else set()
    for name, match in kernels.items():
        cell, kernel = match["cell"], result.pop(name)
        rows, columns = kernel.tensor.shape
        width = columns // _GATES[match["kind"]]
        parts = [kernel.then(Join((rows - width, width)).inverse(at)) for at in range(2)]
        bias = next((result.pop(f"{cell}/{n}") for n in _BIASES if f"{cell}/{n}" in result), None)
        if match["kind"] == "lstm":
            parts = [part.then(Transpose()).then(_FROM_IJFO).then(Transpose()) for part in parts]
            amount = settings.get(_SETTING, 0.0 if "cudnn_compatible" in cell else None)
            if amount is None and len(in_graph) == 1:
                amount = min(in_graph)
            if amount is None:
                assumed.append(cell)
            bias = bias and _with_forget_bias(
                bias.then(_FROM_IJFO), 1.0 if amount is None else amount
            )
        result[f"{cell}/kernel"], result[f"{cell}/recurrent_kernel"] = parts
        if bias:
            result[f"{cell}/bias"] = bias
    text = (
        "An LSTMCell adds its forget_bias as it runs, and no checkpoint holds that number. "
        f"It is taken to be the default, 1. For another, pass --set {_SETTING}=NUMBER."
    )
    remarks = [Remark(Code.TARGET_MODEL, text, assumed)] if assumed else []
    return Restored(result, "tensorflow", remarks=remarks, asked_settings=[_SETTING])


def _with_forget_bias(bias: Value, amount: object) -> Value:
    if not isinstance(amount, (int, float)):
        raise UsageError(f"--set {_SETTING}={amount}: it must be a number.")
    if not amount:
        return bias
    join = Join((bias.tensor.shape[0] // 4,) * 4)
    gates = [bias.then(join.inverse(at)) for at in range(4)]
    gates[1] = gates[1].then(Shift(float(amount)))
    return Value.made(join, *gates)


def _forget_biases(meta: Blob) -> set[float]:
    """Return the constants that the cells of a saved graph add to their forget gates."""
    nodes = {node.text(1): node for node in Message(meta).message(2).messages(1)}
    found = set()
    for name, node in nodes.items():
        inputs = node.texts(3) if "lstm_cell" in name and node.text(2) in ("Add", "AddV2") else []
        if len(inputs) == 2 and inputs[0].endswith(":2") and inputs[1] in nodes:
            added = graph.constant(nodes[inputs[1]], meta.label)
            if added is not None and added.count == 1:
                found.add(float(added.numpy().item()))
    return found
