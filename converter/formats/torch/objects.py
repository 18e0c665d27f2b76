"""What the classes and functions in a torch pickle mean."""

from functools import lru_cache
from typing import Any

from ...common import limits
from ...common.lazy import np
from ...tensors import dtypes
from ...tensors.blobs import Blob
from ...tensors.computed import Cast, Combined
from ...tensors.dtypes import DTYPES, DType
from ...tensors.tensor import Stored, Tensor, Unreadable
from ...tensors.tree import Record
from ..pickles.interpreter import (
    Meaning,
    PickleInterpreter,
    attributes,
    plain_value,
    unknown_object,
)
from ..pickles.parser import Call

STORAGES = dtypes.table(
    float64="Double", float32="Float", float16="Half", bfloat16="BFloat16", int64="Long",
    int32="Int", int16="Short", int8="Char", uint8="Byte", bool="Bool", complex64="ComplexFloat",
    complex128="ComplexDouble",
)  # fmt: skip
_QUANTIZED = dtypes.table(int32="QInt32", int8="QInt8", uint8="QUInt8")


class ModuleState(Record):
    """A pickled module, as its state_dict() would be."""


def storage_dtype(storage_class: Any) -> DType:
    """Untyped storages count in bytes."""
    return _dtype_named(storage_class.name)


@lru_cache(maxsize=64)
def _dtype_named(name: str) -> DType:
    kind = name.rpartition(".")[2].removesuffix("Storage")
    return STORAGES.get(kind) or _QUANTIZED.get(kind) or DTYPES["uint8"]


def storage(blob: Blob, storage_class: Any, count: int, big_endian: bool = False) -> Stored:
    """A storage as a flat tensor of `count` elements."""
    tensor = Stored(blob, storage_dtype(storage_class), (count,))
    tensor.big_endian = big_endian  # kept for bytes too: a wider type may view them
    return tensor


def view(base: Any, offset: int, shape: Any, strides: Any, dtype: DType | None = None) -> Stored:
    """A tensor over a storage. `offset` and `strides` count elements."""
    if not isinstance(base, Stored) or type(offset) is not int:
        raise TypeError("a tensor has no storage")
    dtype = dtype or base.dtype
    start = base.offset + offset * dtype.size
    return Stored(base.blob, dtype, shape, start, strides or None, base.big_endian)


def _tensor(reader: PickleInterpreter, call: Call) -> Tensor:
    stored, offset, shape, strides = call.arguments[:4]
    base = reader.value(stored)
    has_extras = len(call.arguments) > 6 or call.name.endswith("_v3")
    if not has_extras and type(offset) is int and type(shape) is type(strides) is tuple:
        return view(base, offset, shape, strides)  # as nearly all are
    offset, shape, strides = map(reader.value, (offset, shape, strides))
    extras = list(call.arguments[6:])
    dtype = None
    if call.name.endswith("_v3"):
        name = extras.pop(0).name
        if (dtype := DTYPES.get(name.removeprefix("torch."))) is None:
            return Unreadable(f"of the type {name}")
    tensor: Tensor = view(base, offset, _ints(shape), _ints(strides), dtype)
    # torch conjugates and negates lazily, and saves only the flag.
    for flag, operation in (("conj", "conjugate"), ("neg", "negative")):
        if extras and extras[0] and extras[0].get(flag):
            tensor = Combined(getattr(np, operation), tensor)
    return tensor


def _ints(value: Any) -> Any:
    return value.arguments[0] if hasattr(value, "arguments") else value  # a torch.Size


def _first_argument(reader: PickleInterpreter, call: Call) -> Any:
    return reader.value((call.arguments or call.state)[0])


def _subclass(reader: PickleInterpreter, call: Call) -> Any:
    kind = call.arguments[1].name.rpartition(".")[2]
    if kind in ("DTensor", "ShardedTensor"):
        from . import sharded

        return sharded.read(reader, kind, *call.arguments[2:4])
    return reader.value(Call(call.arguments[0], call.arguments[2]))


def _from_other_device(reader: PickleInterpreter, call: Call) -> Any:
    """XLA and similar devices save a CPU copy, widened where numpy lacks the dtype."""

    tensor = reader.value(call.arguments[0])
    dtype = DTYPES[call.arguments[1].name.removeprefix("torch.")]
    return tensor if tensor.dtype == dtype else Cast(tensor, dtype, "a tensor", True)


def _quantized(reader: PickleInterpreter, call: Call) -> Tensor:
    base, offset, shape, strides, parameters = map(reader.value, call.arguments[:5])
    storage_key = getattr(call.arguments[0], "key", None)  # pickle.dump embeds the storage instead
    if storage_key and storage_key[1].name.endswith(("4x2Storage", "2x4Storage")):
        return Unreadable("a quantized tensor of fewer than 8 bits")
    from . import encoded

    return encoded.quantised(
        view(base, offset, _ints(shape), _ints(strides)), parameters, reader.label
    )


def _sparse(reader: PickleInterpreter, call: Call) -> Tensor:
    layout, parts = call.arguments
    from . import encoded

    return encoded.sparse(layout.arguments[0], reader.value(parts), reader.label)


def _unreadable(kind: str) -> Meaning:
    return lambda reader, call: Unreadable(kind)


def add_submodule(state: ModuleState, name: str, child: Any, label: str) -> None:
    """Add a child module's tensors to its parent's state dict."""
    if isinstance(child, ModuleState):
        state.update((f"{name}.{key}", tensor) for key, tensor in child.items())
        limits.ENTRIES.check(label, len(state))


def module_or_unknown(reader: PickleInterpreter, call: Call) -> Any:
    """Any object with `_parameters` and `_modules` is a module, whatever its class is called."""
    fields = attributes(call)
    if "_parameters" not in fields or "_modules" not in fields:
        return unknown_object(reader, call)
    transient = reader.value(fields.get("_non_persistent_buffers_set"))
    skipped = transient.arguments[0] if getattr(transient, "arguments", None) else ()
    state = ModuleState(call.name)
    for group in ("_parameters", "_buffers"):
        for name, tensor in reader.value(fields.get(group, {})).items():
            if isinstance(tensor, Tensor) and name not in skipped:
                state[name] = tensor
    for name, child in reader.value(fields["_modules"]).items():
        add_submodule(state, name, child, reader.label)
    return state


MEANINGS: dict[str, Meaning] = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _tensor,
    "torch._utils._rebuild_parameter": _first_argument,
    "torch._utils._rebuild_parameter_with_state": _first_argument,
    "torch.nn.parameter.Parameter": _first_argument,
    "torch.autograd.variable.Variable": _first_argument,
    "torch._tensor._rebuild_from_type": _subclass,
    "torch._tensor._rebuild_from_type_v2": _subclass,
    "torch._utils._rebuild_device_tensor_from_numpy": _from_other_device,
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": _from_other_device,
    "torch._utils._rebuild_xla_tensor": _from_other_device,
    "torch._utils._rebuild_qtensor": _quantized,
    "torch._utils._rebuild_sparse_tensor": _sparse,
    "torch._utils._rebuild_sparse_csr_tensor": _sparse,
    "torch._utils._rebuild_nested_tensor": _unreadable("a nested tensor"),
    "torch._utils._rebuild_meta_tensor_no_storage": _unreadable("a meta tensor with no values"),
    "torch._utils._rebuild_wrapper_subclass": _unreadable("of a class that wraps other tensors"),
    "torch.Size": plain_value,
    "torch.device": plain_value,
}
