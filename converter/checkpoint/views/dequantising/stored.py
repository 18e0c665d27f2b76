"""What each scheme's reader works with: a model's stored tensors, and its quantisation settings."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ....common.errors import SourceError
from ....common.json_data import typed
from ....common.records import Config
from ....common.remarks import Remark
from ....tensors import boxes
from ....tensors.boxes import Shape
from ....tensors.computed import cast
from ....tensors.dtypes import FLOAT32, Rounding
from ....tensors.tensor import Tensor
from .settings import QuantisationSettings


class Plain(NamedTuple):
    """A dequantised weight, and the stored tensors that it takes the place of."""

    name: str
    tensor: Tensor
    parts: tuple[str, ...]


class StoredModel:
    """`stated` is the config's entry on quantisation. It is empty for a lone file."""

    def __init__(
        self, tensors: Mapping[str, Tensor], stated: Config, label: str, rounding: Rounding
    ) -> None:
        self.tensors, self.stated, self.label = tensors, stated, label
        self.settings = typed(QuantisationSettings, stated, f"{label}'s quantization_config")
        self.method = (self.settings.quant_method or "").lower()
        self.remarks: list[Remark] = []
        self._rounding = rounding

    def rounding(self, name: str) -> Rounding:
        """For the weight of this name."""
        return self._rounding._replace(name=name)

    def unrounded(self, name: str) -> Rounding:
        """For a weight that is computed further, and then given to `rounded`."""
        return Rounding(FLOAT32, name)

    def rounded(self, weight: Tensor, name: str) -> Tensor:
        """Return a weight that was computed in float32 in the model's dtype."""
        return cast(weight, self._rounding.dtype, name, self._rounding.allow_overflow)

    def starts_of(self, leaf: str) -> list[str]:
        """What stands before each name that has this last level, with its dot."""
        return [n.removesuffix(leaf) for n in self.tensors if f".{n}".endswith(f".{leaf}")]

    def need(self, name: str, dtypes: str = "", rank: int | None = None) -> Tensor:
        """A part of a layer. `dtypes` is how the name of its dtype must start or end."""
        if (tensor := self.tensors.get(name)) is None:
            raise self.fault(name, "is missing, and its quantised layer needs it")
        if not (tensor.dtype.name.startswith(dtypes) or tensor.dtype.name.endswith(dtypes)):
            raise self.fault(name, f"is {tensor.dtype}, but must be {dtypes}")
        if rank not in (None, len(tensor.shape)) or not tensor.count:
            raise self.fault(name, f"has the impossible shape {boxes.show(tensor.shape)}")
        return tensor

    def require_shape(self, name: str, shape: Shape) -> None:
        """Raise unless a part has the shape that the other parts give it."""
        if (found := self.need(name).shape) != shape:
            raise self.fault(
                name,
                f"has the shape {boxes.show(found)}, but its layer needs {boxes.show(shape)}",
            )

    def present(self, names: Iterable[str]) -> tuple[str, ...]:
        """Those of these names that the model has."""
        return tuple(name for name in names if name in self.tensors)

    def fault(self, name: str, problem: str) -> SourceError:
        """The error for a part that does not fit its layer."""
        return SourceError(
            f"{self.label}: '{name}' {problem}.",
            "Check that the weights and their config are whole, and come from one save.",
        )

    def unread(self, what: str) -> SourceError:
        """The error for a way of storing that is not implemented."""
        return SourceError(
            f"{self.label}: --dequantize does not read {what}.",
            "Dequantise it with the library that wrote it, and convert that.",
        )
