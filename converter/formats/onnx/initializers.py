"""Tells an ONNX graph's weights from its own constants, and knows which keep their names."""

import re
from collections.abc import Collection, Mapping

from ...common.remarks import Code, Remark
from ...common.text import first_few
from ...tensors import boxes
from ...tensors.values import Value
from .graph import Graph

_MADE_UP = re.compile(r"onnx::.*|_v_\d+|\d+|val_\d+|/.*_output_\d+|.*/Const(_\d+)?:0")
_FROM_THE_ORIGINAL = (
    "Take the weights from the original model, or export it with free axes and without "
    "folding constants."
)


class Initializers:
    """`values` also holds the names under which the graph copies an initializer."""

    def __init__(self, graph: Graph, values: Mapping[str, Value], is_of_torch: bool) -> None:
        self.values, self.is_of_torch = dict(values), is_of_torch
        self.originals = dict.fromkeys(graph.original_names)  # empty where they are unknown
        self._stored = values
        for node in graph.nodes if is_of_torch else ():  # of equal weights, only one is stored
            if node.operation == "Identity" and node.input(0) in self.values and node.outputs:
                self.values[node.outputs[0]] = self.values[node.inputs[0]]

    def is_named(self, name: str) -> bool:
        """Return whether an initializer has the name that torch's model gave it."""
        if self.originals:
            return name in self.values and name in self.originals
        return self.is_of_torch and name in self.values and not _MADE_UP.fullmatch(name)

    def rest(self, placed: Collection[str]) -> dict[str, Value]:
        """Return those that no layer has taken, under any of their names."""
        taken = {self.values[name].sources for name in placed}
        return {
            name: value
            for name, value in self.values.items()
            if name not in placed
            if self.is_named(name) or (name in self._stored and value.sources not in taken)
        }

    def missing(self, found: Collection[str]) -> list[str]:
        """Return the model's weights that are not among these, as far as the graph lists them."""
        return [
            n for n in self.originals if n not in found and not n.endswith("num_batches_tracked")
        ]

    def constants(self, rest: Mapping[str, Value], is_complete: bool) -> dict[str, str]:
        """Return those of the rest that are no weights, such as shapes, each with the reason."""
        return {
            name: "a constant of the graph"
            for name, value in rest.items()
            if not self.is_named(name)
            if is_complete or _is_plumbing(name, value)
        }

    def about_the_rest(self, rest: Mapping[str, Value]) -> list[Remark]:
        """Return a remark if one of them may be a layer's weight, in an unknown orientation."""
        names = [
            name
            for name, value in rest.items()
            if not self.is_named(name) and boxes.has_orientation(value.tensor.shape)
        ]
        text = f"The graph does not show which layer holds {first_few(names, 3)}."
        remark = Remark(
            Code.GUESSED_KIND, text, names, _FROM_THE_ORIGINAL, without_config="warning"
        )
        return [remark] if names else []


def _is_plumbing(name: str, value: Value) -> bool:
    is_index = value.tensor.dtype.name in ("int64", "int32", "bool")
    return is_index or (not value.tensor.shape and bool(_MADE_UP.fullmatch(name)))


def about_codes(names: list[str]) -> Remark:
    """Return the remark on a quantised graph, whose initializers are not made into layers."""
    text = f"The graph is quantised, so {first_few(names, 2)} keep the exporter's names and axes."
    remedy = "Convert the export that holds floats."
    return Remark(Code.GUESSED_KIND, text, names, remedy, without_config="warning")


def about_folding(norms: list[str], missing: list[str]) -> list[Remark]:
    """Return a remark on layers that a norm was folded into, or else on weights that are gone."""
    text = f"The exporter has folded away or left out {first_few(missing, 3)}."
    if norms:
        text = (
            f"The exporter has folded a batch norm into {first_few(norms, 3)}, so the weights fit "
            "only a model whose convolutions have a bias, and no norm after them."
        )
    remark = Remark(
        Code.MISSING_TENSORS, text, norms or missing, _FROM_THE_ORIGINAL, without_config="warning"
    )
    return [remark] if norms or missing else []
