"""Makes a model's layers of an ONNX graph's initializers, as torch would store them.

An exporter keeps the names of the weights that it uses as they are. Those that it transposes, joins
or folds get names such as `onnx::MatMul_95`, and only the nodes that read them show what they were.
"""

import re
from collections import ChainMap, Counter
from collections.abc import Mapping
from contextlib import suppress

from ...common.records import Config
from ...tensors.operations import ReorderPixels, Transpose
from ...tensors.tensor import Tensor
from ...tensors.values import Value
from ..checkpoint import Restored
from ..containers.protobuf import Message
from . import recurrent
from .graph import Graph, GraphNode
from .initializers import Initializers, about_codes, about_folding

_TORCH_LEAF = re.compile(r"(.+\.)?(weight|bias)")
_RULE = "pkg.onnxscript.rewriter.rule_name"  # a note on a node that an optimiser made of several
_NORMS = {
    "BatchNormalization": ("batch_norm", ("weight", "bias", "running_mean", "running_var")),
    "LayerNormalization": ("layer_norm", ("weight", "bias")),
    "RMSNormalization": ("rms_norm", ("weight",)),
    "InstanceNormalization": ("instance_norm", ("weight", "bias")),
    "GroupNormalization": ("group_norm", ("weight", "bias")),
}


def restored(model: Message, values: dict[str, Value], settings: Config) -> Restored:
    """Return the initializers as layers. One that no known node reads stays as it is."""
    graph = Graph(model.message(7))
    # An optimiser puts its own name in the producer's place, but keeps the exporter's names.
    is_of_torch = model.text(2) == "pytorch" or any(name.startswith("onnx::") for name in values)
    coded = [name for name, value in values.items() if _holds_codes(value.tensor)]
    if coded:
        return Restored(values, "torch", remarks=[about_codes(coded)])
    return _Layers(graph, values, is_of_torch or bool(graph.original_names)).restored()


def _holds_codes(tensor: Tensor) -> bool:
    return tensor.dtype.name.endswith("int8") and len(tensor.shape) > 1


class _Layers:
    """Goes through the nodes in their order, which is also that of the layers."""

    def __init__(self, graph: Graph, values: dict[str, Value], is_of_torch: bool) -> None:
        self._initializers = Initializers(graph, values, is_of_torch)
        self._graph, self._stored, self._is_of_torch = graph, self._initializers.values, is_of_torch
        self._is_named = self._initializers.is_named
        self._values: dict[str, Value] = {}
        self._kinds: dict[str, str] = {}
        self._placed: set[str] = set()  # initializers that a layer has taken
        self._counts: Counter[str] = Counter()
        self._channels = 0  # of the last convolution
        self._folded: list[str] = []  # layers that a norm was folded into

    def restored(self) -> Restored:
        """Return the layers, and then whatever is left."""
        for node in self._graph.nodes:
            with suppress(ValueError):  # its shapes are no layer's
                self._add(node)
        initializers = self._initializers
        rest = initializers.rest(self._placed)
        values = {
            **self._values,
            **{n: stored_value for n, stored_value in rest.items() if n not in self._values},
        }
        missing = initializers.missing(values)
        constants = initializers.constants(rest, bool(initializers.originals) and not missing)
        doubtful = {name: value for name, value in rest.items() if name not in constants}
        remarks = about_folding(self._folded, missing) or initializers.about_the_rest(doubtful)
        return Restored(values, "torch", self._kinds, remarks, left_out=constants)

    def _add(self, node: GraphNode) -> None:
        weight = self._stored.get(node.input(1))
        rank = len(weight.tensor.shape) if weight and weight.tensor.dtype.is_float else 0
        if node.operation in ("MatMul", "Gemm") and rank == 2:
            self._add_linear(node)
        elif node.operation in ("Conv", "ConvTranspose") and rank in (3, 4, 5):
            self._add_convolution(node, rank)
        elif node.operation in _NORMS:
            self._add_norm(node)
        elif node.operation == "PRelu" and rank:
            self._put(node, "prelu", {"weight": node.inputs[1]}, as_vectors=True)
        elif node.operation in recurrent.GATES and recurrent.has_counterpart(node, self._stored):
            self._add_recurrent(node)
        elif node.operation == "Gather" and (table := self._stored.get(node.input(0))):
            is_table = table.tensor.dtype.is_float and len(table.tensor.shape) == 2
            if is_table and not node.integer("axis") and not self._is_bare(node.inputs[0]):
                self._put(node, "embedding", {"weight": node.inputs[0]})
        elif node.operation == "Transpose" and self._graph.after(node, "MatMul"):
            is_weight = self._is_named(node.input(0)) and node.inputs[0].endswith(".weight")
            if is_weight:
                self._put(node, "linear", {"weight": node.inputs[0]})

    def _is_bare(self, name: str) -> bool:
        return self._is_named(name) and not _TORCH_LEAF.fullmatch(name)

    def _operand(self, node: GraphNode | None, size: int) -> str:
        """Return the initializer of so many values that a node adds or multiplies by; else ""."""
        for name in node.inputs if node else ():
            if name in self._stored and self._stored[name].tensor.count == size:
                is_vector = size in self._stored[name].tensor.shape
                return name if is_vector and self._stored[name].tensor.dtype.is_float else ""
        return ""

    def _add_linear(self, node: GraphNode) -> None:
        name, is_turned = node.inputs[1], not node.integer("transB")
        if self._is_bare(name) or not (node.is_one("alpha") and node.is_one("beta")):
            return
        outputs = self._stored[name].tensor.shape[is_turned]
        bias = node.input(2) or self._operand(self._graph.after(node, "Add"), outputs)
        if self._is_named(bias) and not bias.endswith("bias"):
            bias = ""  # some other parameter is added to the layer's result
        tensors = {"weight": name, **({"bias": bias} if bias in self._stored else {})}
        if is_turned and self._is_named(name):  # the model itself computes x @ W
            self._put(node, "transposed_linear", tensors)
            return
        layer = self._put(node, "linear", tensors, is_turned=is_turned)
        # A model of torch's states its order in its code. Any other gets torch's usual one.
        if (
            layer
            and self._channels
            and not self._is_of_torch
            and self._graph.flattens_by_pixel(node)
        ):
            weight = self._values[f"{layer}.weight"]
            if weight.tensor.shape[1] % self._channels == 0:
                self._values[f"{layer}.weight"] = weight.then(
                    ReorderPixels(1, self._channels, False)
                )

    def _add_convolution(self, node: GraphNode, rank: int) -> None:
        shape, groups = self._stored[node.inputs[1]].tensor.shape, node.integer("group", 1)
        kind, outputs = f"conv{rank - 2}d", shape[0]
        if node.operation == "ConvTranspose":
            kind, outputs = f"conv_transpose{rank - 2}d", shape[1] * groups
        elif groups == outputs > 1 and shape[1] == 1 and rank < 5:
            kind = f"depthwise_{kind}"
        bias, self._channels = node.input(2), outputs
        if not bias and not self._is_of_torch:  # Paddle adds it in a node of its own
            bias = self._operand(self._graph.after(node, "Add"), outputs)
        tensors = {"weight": node.inputs[1], **({"bias": bias} if bias in self._stored else {})}
        layer = self._put(node, kind, tensors)
        has_made_up_bias = "bias" in tensors and not _TORCH_LEAF.fullmatch(bias)
        is_rewritten = "BatchNorm" in node.notes.get(_RULE, "")
        if layer is not None and self._is_of_torch and (has_made_up_bias or is_rewritten):
            self._folded.append(layer)

    def _add_norm(self, node: GraphNode) -> None:
        kind, leaves = _NORMS[node.operation]
        tensors = {leaf: n for leaf, n in zip(leaves, node.inputs[1:]) if n in self._stored}
        # torch exports a group norm as an instance norm of ones, and then scales and shifts that.
        reshaped = self._graph.after(node, "Reshape") if kind == "instance_norm" else None
        if reshaped and not self._is_named(node.inputs[1]):
            return self._add_group_norm(reshaped)
        self._put(node, kind, tensors)
        return None

    def _add_group_norm(self, reshaped: GraphNode) -> None:
        scaled = self._graph.after(reshaped, "Mul")
        weight = (
            next((name for name in scaled.inputs if name in self._stored), "") if scaled else ""
        )
        if scaled and weight:
            bias = self._operand(
                self._graph.after(scaled, "Add"), self._stored[weight].tensor.count
            )
            tensors = {"weight": weight, **({"bias": bias} if bias else {})}
            self._put(scaled, "group_norm", tensors, as_vectors=True)

    def _add_recurrent(self, node: GraphNode) -> None:
        if node.inputs[1] in self._placed:  # the layer is called again
            return
        kind = node.operation.lower()
        layer = node.module or self._numbered(kind)
        level = self._counts[f"{layer} levels"]
        for leaf, value in recurrent.tensors_of(node, self._stored, level).items():
            self._values[f"{layer}.{leaf}"], self._kinds[f"{layer}.{leaf}"] = value, kind
        self._counts[f"{layer} levels"] += 1
        self._placed.update(filter(None, node.inputs[1:4]))

    def _numbered(self, kind: str) -> str:
        self._counts[kind] += 1
        return f"{kind}_{self._counts[kind] - 1}"

    def _names_for(self, node: GraphNode, kind: str, tensors: Mapping[str, str]) -> dict[str, str]:
        """Return each tensor's name: its own, one beside a sibling's, or one below its module."""
        originals = self._initializers.originals
        named = {leaf: name for leaf, name in tensors.items() if self._is_named(name)}
        # Tied or equal weights are stored once, under the name of any of their layers.
        is_its_own = all(f"{node.module}.{leaf}" in originals for leaf in tensors)
        if is_its_own and _RULE not in node.notes:
            return {leaf: f"{node.module}.{leaf}" for leaf in tensors}
        for leaf, name in named.items():
            if name.endswith(leaf):  # also for `in_proj_bias`, whose sibling is `in_proj_weight`
                return {
                    tensor: named.get(tensor, name.removesuffix(leaf) + tensor)
                    for tensor in tensors
                }
        if named.keys() == tensors.keys():
            return named
        layer = self._layer_for(node, kind, next(iter(tensors.values())))
        return {leaf: f"{layer}.{leaf}" for leaf in tensors}

    def _layer_for(self, node: GraphNode, kind: str, weight: str) -> str:
        """Return the name of a layer none of whose tensors has kept its own."""
        if not self._is_of_torch:  # other exporters keep a variable's name, with a leaf of theirs
            layer = re.sub(r"([./]\w+(/ReadVariableOp\w*)?(:0)?)$", "", weight).replace("/", ".")
            is_free = (
                layer not in ("", weight.replace("/", "."))
                and f"{layer}.weight" not in self._values
            )
            return layer if is_free else self._numbered(kind)
        first_call = re.sub(r"_\d+$", "", node.module)
        for layer in (first_call, node.module):
            earlier = self._values.get(f"{layer}.weight")
            if earlier and earlier.sources == self._stored[weight].sources:
                return layer
        if node.module and f"{node.module}.weight" not in ChainMap(self._values, self._stored):
            return node.module
        return f"{node.module}.{self._numbered(kind)}".lstrip(".")

    def _put(
        self,
        node: GraphNode,
        kind: str,
        tensors: Mapping[str, str],
        is_turned: bool = False,
        as_vectors: bool = False,
    ) -> str | None:
        """Add a layer of these initializers, by their leaves. Returns its name, if it is new."""
        names = self._names_for(node, kind, tensors) if tensors else {}
        originals = self._initializers.originals
        if not names or (originals and names[next(iter(names))] not in originals):
            return None
        self._placed.update(tensors.values())
        if self._values.keys() >= set(names.values()):  # the layer is called again
            return None
        for leaf, stored in tensors.items():
            value = self._stored[stored]
            if leaf == "weight" and is_turned:
                value = value.then(Transpose())
            elif as_vectors or (leaf == "bias" and "norm" not in kind):
                value = value.reshaped([value.tensor.count])
            self._values[names[leaf]] = value
            if _TORCH_LEAF.fullmatch(names[leaf]) and not names[leaf].endswith(
                ("out_proj.weight", "out_proj.bias")
            ):
                self._kinds[names[leaf]] = kind
        return next(iter(names.values())).rpartition(".")[0]
