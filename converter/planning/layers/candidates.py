"""What a layer would become as each kind that it may be.

That is worked out once for all layers of one shape, on stand-ins for their tensors. The operations
are then done again on each layer's own.
"""

from collections.abc import Mapping
from functools import cached_property

from ...registry import patterns
from ...registry.conventions import Convention
from ...registry.patterns import Index
from ...registry.settings import Settings
from ...tensors.blobs import Blob
from ...tensors.boxes import Shape
from ...tensors.tensor import Stored, Tensor
from ...tensors.values import Value
from .layer_finder import Layer, Reading, stored


class _NoBytes(Blob):
    """Behind a stand-in, which is never read."""

    label, size = "a stand-in", 1 << 62


def _stand_in(below: str, tensor: Tensor) -> Value:
    return Value.stored(below, Stored(_NoBytes(), tensor.dtype, tensor.shape))


class Candidate:
    """One kind that a layer may be, and what would then be written. Its values are stand-ins'."""

    def __init__(
        self,
        reading: Reading,
        members: Mapping[str, Value],
        roles: dict[str, Value],
        outputs: list[tuple[str, Index, Value]],
    ) -> None:
        """Describe the layer as one kind. `members` are its stored tensors."""
        self.reading, self.kind, self.members = reading, reading.kind, members
        self.roles, self.outputs = roles, outputs
        # Equal for two candidates that write the same values, and the same names.
        self.values = [value.tensor.identity for _, _, value in outputs]
        self.names = [name for name, _, _ in outputs]
        self.is_convolution = "conv" in self.kind.name
        self.is_transposed = self.kind.name.startswith("conv_transpose")

    @property
    def weight(self) -> Shape:
        """The weight's shape, as the reference framework stores it."""
        return self.roles["weight"].tensor.shape

    @property
    def input_channels(self) -> int:
        """A convolution's input channels, for each of its groups."""
        return self.weight[int(not self.is_transposed)]

    @property
    def output_channels(self) -> int:
        """A convolution's output channels. A transposed one has them on its second axis."""
        return (
            self.roles["bias"].tensor.shape
            if "bias" in self.roles
            else self.weight[int(self.is_transposed) :]
        )[0]

    @property
    def shapes(self) -> list[Shape]:
        """The shapes of the tensors that would be written."""
        return [value.tensor.shape for _, _, value in self.outputs]

    @cached_property
    def width(self) -> int:
        """The channels of a layer that holds one value for each, such as a norm; otherwise 0."""
        shapes = {value.tensor.shape for role, value in self.roles.items() if role != "count"}
        return shape[0] if len(shapes) == 1 and len(shape := shapes.pop()) == 1 else 0

    @property
    def keeps_values(self) -> bool:
        """Whether it writes only the layer's first tensor, as that is stored."""
        return self.values == [next(iter(self.members.values())).tensor.identity]

    @cached_property
    def unwritten(self) -> list[tuple[Value, str]]:
        """The roles that the target does not store, each with the reason."""
        written = {source for _, _, value in self.outputs for source in value.sources}
        return [
            (value, self.kind.role(role).reason)
            for role, value in self.roles.items()
            if not written.issuperset(value.sources)
        ]

    @cached_property
    def copies(self) -> list[tuple[Value, str]]:
        """The roles that the source lists twice, as for recurrent layers, with the second names."""
        used = {source for value in self.roles.values() for source in value.sources}
        return [
            (self.roles[patterns.render(rule.roles[0], index)], below)
            for below, (rule, index) in self.reading.members.items()
            if below not in used
        ]


class Candidates:
    """Makes the candidates of one model's layers, once for each shape of layer."""

    def __init__(self, values: Mapping[str, Value], target: Convention, settings: Settings) -> None:
        self._values, self._target, self._settings = values, target, settings
        self._made: dict[object, list[Candidate]] = {}

    def of(self, layer: Layer, heads: int | None) -> list[Candidate]:
        """Return a layer's candidates that the target can store. `heads` is for attention."""
        values = self._values
        dtypes = [values[name].tensor.dtype for name in layer.names.values()]
        key = (layer.signature, heads, *dtypes)
        if key not in self._made:
            members = {
                below: _stand_in(below, values[n].tensor) for below, n in layer.names.items()
            }
            typical = layer._replace(names={below: below for below in members})
            self._settings.configured["heads"] = heads
            found = [
                self._storing(reading, members, typical.roles(reading, members, self._settings))
                for reading in layer.readings
            ]
            self._made[key] = [candidate for candidate in found if candidate]
        return self._made[key]

    def with_roles(self, candidate: Candidate, roles: dict[str, Value]) -> Candidate:
        """Return the candidate with other roles, or unchanged if the target cannot store those."""
        return self._storing(candidate.reading, candidate.members, roles) or candidate

    def _storing(
        self, reading: Reading, members: Mapping[str, Value], roles: dict[str, Value]
    ) -> Candidate | None:
        for form in self._target.forms.get(reading.kind.name, ()):
            if (outputs := stored(reading.kind, form, roles, self._settings)) is not None:
                return Candidate(reading, members, roles, outputs)
        return None
