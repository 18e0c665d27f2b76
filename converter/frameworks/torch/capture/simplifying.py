"""Reduces torch's many spellings of an operation to one, and makes type promotion explicit.

The targets promote differently from torch, or not at all, so every operand gets the dtype in
which torch computes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ...child.traces import Ref
from .nodes import Known, Nodes

_END = 2**62  # torch writes the open end of a slice as the largest integer
_SYNONYMS = {
    "__and__": "bitwise_and", "__iand__": "bitwise_and", "__or__": "bitwise_or",
    "__ior__": "bitwise_or", "__xor__": "bitwise_xor", "__invert__": "bitwise_not",
    "_softmax": "softmax", "_safe_softmax": "softmax", "_log_softmax": "log_softmax",
    "_unsafe_index": "index", "_unsafe_index_put": "index_put", "absolute": "abs",
    "bmm": "matmul", "mm": "matmul", "broadcast_to": "expand", "clip": "clamp", "concat": "cat",
    "concatenate": "cat", "divide": "div", "true_divide": "div", "multiply": "mul",
    "subtract": "sub", "negative": "neg", "greater": "gt", "less": "lt", "greater_equal": "ge",
    "less_equal": "le", "not_equal": "ne", "split_with_sizes": "split", "unsafe_split": "split",
    "unsafe_chunk": "chunk", "_local_scalar_dense": "item", "special_erf": "erf",
    "special_expit": "sigmoid",
}  # fmt: skip
_ARGUMENTS = {"self": "x", "input": "x", "split_sizes": "split_size", "shape": "size"}
_IRRELEVANT = {
    "layout", "device", "pin_memory", "memory_format", "non_blocking", "copy", "implicit",
    "cudnn_enable", "cudnn_enabled", "half_to_float", "sparse", "sparse_grad", "requires_grad",
    "unsafe", "path",
}  # fmt: skip
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
_LOGICAL = {"logical_and", "logical_or", "logical_xor", "logical_not", "any", "all"}
_IN_RESULT_DTYPE = {
    "add", "sub", "mul", "div", "pow", "floor_divide", "remainder", "fmod", "maximum", "minimum",
    "where", "cat", "stack", "clamp", "bitwise_and", "bitwise_or", "bitwise_xor", "atan2", "sqrt",
    "rsqrt", "exp", "log", "log2", "log1p", "sin", "cos", "tanh", "sigmoid", "reciprocal", "sum",
    "mean", "prod", "cumsum", "cumprod", "softmax", "log_softmax", "outer", "linalg_vector_norm",
}  # fmt: skip
_OPERANDS = ("x", "other", "exponent", "tensors", "min", "max", "vec2")
_OF_BOOLS = {
    "mul": "logical_and", "add": "logical_or", "bitwise_and": "logical_and",
    "bitwise_or": "logical_or", "bitwise_xor": "logical_xor", "bitwise_not": "logical_not",
    "minimum": "logical_and", "maximum": "logical_or",
}  # fmt: skip
_TAKES_NUMBERS = {"add", "sub", "mul", "div", "pow", "masked_fill", *_COMPARISONS}
_REDUCTIONS = {name: name for name in ("sum", "mean", "prod", "any", "all", "amax", "amin")}
_REDUCTIONS.update(max="amax", min="amin")  # of all axes
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1}


class Operation(NamedTuple):
    """An operator's name with its arguments. `stated` are those that are not at their defaults."""

    name: str
    arguments: dict[str, Any]
    stated: list[str]


def operation_of(target: Any, arguments: list[Any], keywords: dict[str, Any]) -> Operation:
    """Return a call with the names of its operator's schema."""
    named, stated = {}, []
    for at, parameter in enumerate(target._schema.arguments):
        default = parameter.default_value
        value = arguments[at] if at < len(arguments) else keywords.get(parameter.name, default)
        if parameter.name not in _IRRELEVANT:
            named[name := _ARGUMENTS.get(parameter.name, parameter.name)] = value
            is_default = parameter.has_default_value() and _is_alike(value, default)
            stated += [] if is_default else [name]
    name = target.overloadpacket.__name__
    name = f"prims.{name}" if target.namespace == "prims" else _SYNONYMS.get(name, name)
    return Operation(name, named, stated)


def _is_alike(value: Any, default: Any) -> bool:
    if isinstance(value, list) and isinstance(default, list) and value and default:
        return all(item == default[0] for item in value)
    return bool(value == default)


class Simplifier:
    """Gives an operation in its one spelling, or the value that it comes to with no new work."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._special: dict[str, Callable[[dict[str, Any], Any], Any]] = {}
        for names, simplify in {
            "alias clone contiguous lift_fresh lift_fresh_copy prims.view_of real": self._same,
            "to _to_copy type_as prims.convert_element_type": self._cast,
            "view _unsafe_view reshape view_as reshape_as": self._reshape,
            "expand expand_as": self._expand,
            "zeros ones empty full new_zeros new_ones new_empty new_full": self._full,
            "scalar_tensor fill zero zeros_like ones_like empty_like full_like": self._full,
        }.items():
            self._special.update(dict.fromkeys(names.split(), simplify))
        self._special.update(arange=self._arange, slice=self._slice, copy=self._copy)

    def simplified(self, operation: Operation, fake: Any) -> Any:
        """Return an Operation, or else the value of the result."""
        name, arguments, stated = operation
        if name in self._special:
            fill = 1 if "ones" in name else 0
            return self._special[name]({"fill_value": fill, **arguments}, fake)
        if name == "cat":  # an empty tensor of any rank may be among them
            parts = [own for own in arguments["tensors"] if not self._is_empty(own)]
            if len(parts) == 1:
                return self.cast(parts[0], fake.dtype)
            arguments = {**arguments, "tensors": parts or arguments["tensors"]}
        if name == "slice_scatter" and self._is_empty(arguments["src"]):
            return arguments["x"]
        if name == "variable":
            return Operation(name, {"name": arguments["name"]}, [])
        if name == "rsub" and "alpha" not in stated:
            name, arguments = "sub", {"x": arguments["other"], "other": arguments["x"]}
        elif name in ("max", "min") and "other" in arguments:
            name += "imum"
        elif name in ("clamp_min", "clamp_max"):
            name, arguments = "clamp", {"min": None, "max": None, **arguments}
        elif name == "embedding" and arguments["padding_idx"] >= 0:
            name = "padded_embedding"
        elif name in _REDUCTIONS and not (arguments.get("dim") or arguments.get("dim") == 0):
            every = list(range(self._nodes.fake(arguments["x"]).dim()))
            if not every:
                return self.cast(arguments["x"], fake.dtype)
            name, arguments = _REDUCTIONS[name], {"keepdim": False, **arguments, "dim": every}
        elif name == "matmul" and "mat2" in arguments:
            arguments, stated = {"x": arguments["x"], "other": arguments["mat2"]}, []
        elif name == "slice_scatter":
            arguments = _with_open_ends(arguments)
        if not isinstance(fake, torch.Tensor):
            return Operation(name, arguments, stated)
        name = _OF_BOOLS.get(name, name) if fake.dtype == torch.bool else name
        arguments = self._promoted(name, dict(arguments), fake)
        is_flag = isinstance(first := arguments.get("x"), Known) and not first.values.dim()
        if is_flag and name == ("logical_and" if arguments["x"].values.item() else "logical_or"):
            return arguments["other"]
        stated = [own for own in stated if own in arguments]
        is_neutral = name in _NEUTRAL and arguments["other"] == _NEUTRAL[name]
        if is_neutral and stated == ["x", "other"]:
            return arguments["x"]
        return Operation(name, arguments, stated)

    def cast(self, value: Any, dtype: Any) -> Any:
        """Return a tensor in this dtype. Anything else stays as it is."""
        if isinstance(value, list):
            return [self.cast(item, dtype) for item in value]
        fake = self._nodes.fake(value)
        if not isinstance(fake, torch.Tensor) or fake.dtype == dtype:
            return value
        if isinstance(value, Known):
            return Known(value.values.to(dtype), value.name)
        return self._nodes.add("cast", {"x": value, "dtype": dtype}, fake.to(dtype))

    def _promoted(self, name: str, arguments: dict[str, Any], fake: Any) -> dict[str, Any]:
        if name in _COMPARISONS:
            dtype = torch.result_type(*(self._nodes.fake(arguments[own]) for own in _OPERANDS[:2]))
        elif name in _LOGICAL or name in _IN_RESULT_DTYPE:
            dtype = fake.dtype
            arguments.pop("dtype", None)
        else:
            dtype = None
        for own in _OPERANDS if dtype else ():
            if own in arguments:
                arguments[own] = self.cast(arguments[own], dtype)
        for own in ("x", "other", "exponent", "value"):
            value = arguments.get(own)
            partner = arguments.get("other") if own == "x" else arguments.get("x")
            has_a_tensor = isinstance(partner, Ref) and torch.is_tensor(self._nodes.fake(partner))
            if isinstance(value, Known) and name in _TAKES_NUMBERS and has_a_tensor:
                arguments[own] = value if value.values.dim() else value.values.item()
            elif name == "where" or name in _LOGICAL or (name, own) == ("pow", "x"):
                arguments.update({own: self._as_tensor(value, dtype)} if own in arguments else {})
        return arguments

    def _as_tensor(self, value: Any, dtype: Any) -> Any:
        if isinstance(self._nodes.fake(value), torch.Tensor):
            return value
        empty = self._nodes.fake(Known(torch.zeros((), dtype=dtype)))
        return self._nodes.factory("full", {"size": [], "fill_value": value}, empty)

    def _is_empty(self, value: Any) -> bool:
        return any(isinstance(size, int) and not size for size in self._nodes.fake(value).shape)

    def _is_unchanged(self, value: Any, fake: Any) -> bool:
        before, size = self._nodes.fake(value).shape, self._nodes.size
        return list(map(size, before)) == list(map(size, fake.shape))

    def _same(self, arguments: dict[str, Any], fake: Any) -> Any:
        return arguments.get("x") or arguments["a"]

    def _cast(self, arguments: dict[str, Any], fake: Any) -> Any:
        return self.cast(self._same(arguments, fake), fake.dtype)

    def _reshape(self, arguments: dict[str, Any], fake: Any, name: str = "reshape") -> Any:
        x = arguments["x"]
        if "dtype" in arguments:
            return Operation("view_as_dtype", arguments, ["x", "dtype"])
        if self._is_unchanged(x, fake):
            return x
        size = self._nodes.sizes_of(arguments["other"]) if "other" in arguments else None
        return Operation(name, {"x": x, "size": size or arguments.get("size", [])}, ["x", "size"])

    def _expand(self, arguments: dict[str, Any], fake: Any) -> Any:
        return self._reshape(arguments, fake, "expand")

    def _copy(self, arguments: dict[str, Any], fake: Any) -> Any:
        source = self.cast(arguments["src"], fake.dtype)
        if self._nodes.fake(source).dim() > fake.dim():
            return self._reshape({"x": source, "other": arguments["x"]}, fake)
        return self._expand({"x": source, "other": arguments["x"]}, fake)

    def _full(self, arguments: dict[str, Any], fake: Any) -> Any:
        fill = arguments.get("value", arguments.get("s", arguments["fill_value"]))
        if isinstance(fill, Known):
            fill = fill.values.item()
        elif isinstance(self._nodes.fake(fill), torch.Tensor):
            return self._copy({"x": arguments["x"], "src": fill}, fake)
        if "size" in arguments or "x" not in arguments:
            size = arguments.get("size", [])
        else:
            size = self._nodes.sizes_of(arguments["x"])
        if not any(isinstance(item, Ref) for item in (*size, fill)):
            return Known(torch.full(size, fill, dtype=fake.dtype))
        return Operation("full", self._nodes.placed({"size": size, "fill_value": fill}, fake), [])

    def _arange(self, arguments: dict[str, Any], fake: Any) -> Any:
        defaults = {"start": 0, "end": 0, "step": 1}
        counted = {name: arguments.get(name, default) for name, default in defaults.items()}
        for name, value in counted.items():
            if isinstance(value, float) and value.is_integer() and not fake.is_floating_point():
                counted[name] = int(value)
        return Operation("arange", self._nodes.placed(counted, fake), [])

    def _slice(self, arguments: dict[str, Any], fake: Any) -> Any:
        arguments = _with_open_ends(arguments)
        del arguments["fill_value"]
        if [arguments[name] for name in ("start", "end", "step")] == [None] * 3:
            return arguments["x"]
        return Operation("slice", arguments, [])


def _with_open_ends(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a slice's arguments with None for each that Python would leave out."""
    start, end, step = (arguments[name] for name in ("start", "end", "step"))
    end = None if isinstance(end, int) and end > _END else end
    return {**arguments, "start": start or None, "end": end, "step": None if step == 1 else step}
