"""A tensor together with how it was made, so that it can be described, saved and made again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..common.errors import MappingError
from .dtypes import DType
from .operations import CastFloats, Operation, Read, Reshape, Transpose
from .tensor import Tensor

_new = tuple.__new__  # spares a call in Python, for the values that every tensor has


class Value(NamedTuple):
    """The result of one operation on other values. The leaves read a file, or fill in a default."""

    tensor: Tensor
    operation: Operation
    inputs: tuple[Value, ...]
    sources: tuple[str, ...]  # the source's stored tensors that it comes from
    history: tuple[Operation, ...]  # the operations behind it that a report would name

    @classmethod
    def stored(cls, name: str, tensor: Tensor) -> Value:
        """A tensor of the source, as it is."""
        return _new(cls, (tensor, Read(name), (), (name,), ()))

    @classmethod
    def read(cls, operation: Read, tensor: Tensor) -> Value:
        """A tensor of any of the plan's files."""
        sources = (operation.name,) if operation.origin == "source" else ()
        return cls(tensor, operation, (), sources, (operation,) if operation.word else ())

    @classmethod
    def made(cls, operation: Operation, *inputs: Value) -> Value:
        """The result of an operation on any number of values."""
        tensor = operation.apply(*(value.tensor for value in inputs))
        sources = dict.fromkeys(source for value in inputs for source in value.sources)
        history: list[Operation] = []
        for value in inputs:  # what was done to each of several parts is told once
            told = {type(earlier) for earlier in history}
            history += [step for step in value.history if type(step) not in told]
        if operation.word:
            history.append(operation)
        return cls(tensor, operation, inputs, tuple(sources), tuple(history))

    def then(self, operation: Operation) -> Value:
        """The result of an operation on this value alone."""
        history = (*self.history, operation) if operation.word else self.history
        return _new(
            Value, (operation.apply(self.tensor), operation, (self,), self.sources, history)
        )

    def redone(self, stored: Mapping[str, Value]) -> Value:
        """The same operations on other values, which `stored` gives in place of its sources."""
        if len(self.inputs) == 1:
            return self.inputs[0].redone(stored).then(self.operation)
        if self.sources and not self.inputs:
            return stored[self.sources[0]]
        return Value.made(self.operation, *[value.redone(stored) for value in self.inputs])

    def reshaped(self, shape: Sequence[int]) -> Value:
        """Itself, if it has that shape already."""
        before, after = self.tensor.shape, tuple(shape)
        return self if before == after else self.then(Reshape(before, after))

    def cast(self, dtype: DType | None, name: str, allow_overflow: bool) -> Value:
        """Itself, unless it holds floats of another dtype. `name` is for messages."""
        source_dtype = self.tensor.dtype
        if dtype is None or source_dtype == dtype or not source_dtype.is_float:
            return self
        return self.then(CastFloats(source_dtype, dtype, name, allow_overflow))

    def has(self, kinds: type[Operation] | tuple[type[Operation], ...]) -> bool:
        """Whether an operation of these kinds went into it."""
        for operation in self.history:  # noqa: SIM110 - a generator takes three times as long
            if isinstance(operation, kinds):
                return True
        return False

    @property
    def is_default(self) -> bool:
        """Whether it is only what the target's model would start with."""
        if not self.history or not self.history[0].is_default:
            return False
        return all(isinstance(operation, Reshape) for operation in self.history[1:])

    @property
    def words(self) -> list[str]:
        """What a report says was done. Transposes of one tensor cancel in pairs."""
        words = [operation.word for operation in self.history]
        if len(words) < 2 or len(self.sources) != 1:
            return words
        if words.count(Transpose.word) % 2 == 0:
            words = [word for word in words if word != Transpose.word]
        return list(dict.fromkeys(words))

    def replayed(self, tensors: Mapping[str, Tensor], without: tuple[type, ...] = ()) -> Tensor:
        """The same operations on other tensors of the same names, leaving some kinds out."""
        if isinstance(self.operation, Read):
            is_replaced = self.operation.origin == "source"
            return tensors[self.operation.name] if is_replaced else self.tensor
        inputs = [value.replayed(tensors, without) for value in self.inputs]
        return inputs[0] if isinstance(self.operation, without) else self.operation.apply(*inputs)


def stored_values(tensors: Mapping[str, Tensor]) -> dict[str, Value]:
    """A source's tensors, as they are."""
    return dict(zip(tensors, map(Value.stored, tensors, tensors.values())))


def tensors_of(values: Mapping[str, Value]) -> dict[str, Tensor]:
    """Only the results."""
    return {name: value.tensor for name, value in values.items()}


def renamed(values: dict[str, Value], names: list[str]) -> dict[str, Value]:
    """The values under new names, unless two of those are the same."""
    if names == list(values):
        return values
    result = dict(zip(names, values.values()))
    return result if len(result) == len(names) else values


def add_value(values: dict[str, Value], name: str, value: Value) -> None:
    """Add a value under a name that must still be free."""
    if name in values:
        first, second = (", ".join(v.sources) or "a default" for v in (values[name], value))
        raise MappingError(
            f"Both '{first}' and '{second}' would be written as '{name}'.",
            "Change the renames or prefixes, or --drop one of them.",
        )
    values[name] = value
