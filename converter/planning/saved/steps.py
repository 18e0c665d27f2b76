"""Values as JSON: each is an operation with its fields, and under `of` the values that it takes."""

from collections.abc import Hashable, Mapping
from dataclasses import fields
from typing import Any

from ...common.records import Json
from ...common.text import plural
from ...tensors import operations as ops
from ...tensors.dtypes import DTYPES, DType
from ...tensors.operations import Operation, Origin
from ...tensors.tensor import Tensor, Unreadable, checked_shape
from ...tensors.values import Value

# The names are part of the file format, and so stay when a class is renamed.
_OPERATIONS: dict[str, type[Operation]] = {
    "read": ops.Read,
    "read_mask": ops.ReadMask,
    "read_template": ops.ReadTemplate,
    "reinit": ops.Reinit,
    "keep_buffer": ops.KeepBuffer,
    "fill": ops.Fill,
    "zero_bias": ops.ZeroBias,
    "constant": ops.Constant,
    "tie": ops.Tie,
    "transpose": ops.Transpose,
    "reshape": ops.Reshape,
    "reverse": ops.Reverse,
    "reorder_gates": ops.ReorderGates,
    "reorder_pixels": ops.ReorderPixels,
    "reorder_blocks": ops.ReorderBlocks,
    "join": ops.Join,
    "split": ops.Split,
    "cut_rows": ops.CutRows,
    "pad_rows": ops.PadRows,
    "reinterpret": ops.Reinterpret,
    "cast": ops.CastFloats,
    "cast_exactly": ops.CastExactly,
    "add": ops.Add,
    "add_row": ops.AddRow,
    "resize_grid": ops.ResizeGrid,
    "multiply": ops.Multiply,
    "shift": ops.Shift,
    "summand": ops.Summand,
    "fold_bias": ops.FoldBias,
    "fold_norm_weight": ops.FoldNormWeight,
    "fold_norm_bias": ops.FoldNormBias,
    "fold_mask": ops.FoldMask,
    "fold_weight_norm": ops.FoldWeightNorm,
    "fold_spectral_norm": ops.FoldSpectralNorm,
    "norm_part": ops.NormPart,
}
_NAMES = {kind: name for name, kind in _OPERATIONS.items()}
_TAKE_SEVERAL = (
    ops.Join,
    ops.Add,
    ops.AddRow,
    ops.FoldBias,
    ops.FoldNormWeight,
    ops.FoldNormBias,
    ops.Fold,
    ops.PadRows,
)
# What JSON may hold for a field, by the field's annotation.
_PLAIN_TYPES: dict[str, tuple[type, ...]] = {
    "str": (str,),
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "int | None": (int, type(None)),
    "float | str": (int, float, str),
}


def encoded(value: Value) -> Json:
    """Return a value's operations as JSON, the last one outermost."""
    step: Json = {"op": _NAMES[type(value.operation)]}
    for field in fields(value.operation):
        argument = getattr(value.operation, field.name)
        step[field.name] = argument.name if isinstance(argument, DType) else argument
    if value.inputs:
        step["of"] = [encoded(input) for input in value.inputs]
    return step


class Decoder:
    """Makes values again from the tensors of the files at hand. A wrong step raises."""

    def __init__(self, tensors: Mapping[Origin, Mapping[str, Tensor]]) -> None:
        self._tensors = tensors
        self._made: dict[Hashable, Value] = {}  # so that tied tensors are again one

    def value(self, step: Json) -> Value:
        """Rebuild the value that `encoded` was given."""
        operation = _operation(step)
        inputs = [self.value(input_step) for input_step in step.get("of", ())]
        takes_none = isinstance(operation, (ops.Read, ops.Fill))
        if not isinstance(operation, _TAKE_SEVERAL) and len(inputs) != (0 if takes_none else 1):
            raise ValueError(f"'{step['op']}' cannot take {plural(len(inputs), 'input')}")
        if isinstance(operation, ops.Fill):  # equal defaults are not tied
            return Value.made(operation)
        key = operation, *inputs
        if key not in self._made:
            self._made[key] = self._make(operation, inputs)
        return self._made[key]

    def _make(self, operation: Operation, inputs: list[Value]) -> Value:
        if not isinstance(operation, ops.Read):
            return Value.made(operation, *inputs)
        tensor = self._tensors.get(operation.origin, {}).get(operation.name)
        if tensor is None or isinstance(tensor, Unreadable):
            raise ValueError(f"the {operation.origin} has no tensor '{operation.name}' to read")
        return Value.read(operation, tensor)


def _operation(step: Json) -> Operation:
    if step["op"] not in _OPERATIONS:
        raise ValueError(f"the operation '{step['op']}' is unknown")
    kind = _OPERATIONS[step["op"]]
    return kind(*(_field(str(field.type), step[field.name]) for field in fields(kind)))


def _field(annotation: str, given: Any) -> Any:
    if annotation == "DType":
        return DTYPES[given]
    if annotation == "Shape":
        return checked_shape(given, "the plan")
    is_negative_count = annotation.startswith("int") and type(given) is int and given < 0
    if type(given) not in _PLAIN_TYPES[annotation] or is_negative_count:
        raise ValueError(f"{given!r:.40} cannot stand there")
    return given
