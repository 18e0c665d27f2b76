"""Finds the layers that read or make a flattened image, for a plan by conventions.

One framework lists such an image's values by channel, and another by pixel.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias

from ...common.errors import UsageError
from ...tensors.operations import ReorderPixels
from ..doubts import Doubt
from ..flags import Flags
from .candidates import Candidate, Candidates
from .file_evidence import FileEvidence
from .layer_finder import KnownLayer, Layer

# The flag that says that a layer reads a flattened image, or makes one.
Seam: TypeAlias = Literal["flatten", "unflatten"]
_MOST_WIDENING = 8  # of a block that widens a convolution's channels, and narrows them again
_MOST_COLOURS = 4  # a convolution with more input channels does not read the model's input
_RECURRENT_INPUTS = ("0.forward.input_weight", "0.backward.input_weight")


class _Stage(NamedTuple):
    """A layer, with the kind that was chosen for it and its sizes."""

    layer: Layer
    option: Candidate
    inputs: int  # 0 for a layer that holds only vectors, or of which they are not known
    outputs: int

    @classmethod
    def of(cls, layer: Layer, option: Candidate) -> _Stage:
        if option.is_convolution:
            return cls(layer, option, option.input_channels, option.output_channels)
        if option.kind.name == "linear":
            return cls(layer, option, option.weight[1], option.weight[0])
        if option.kind.name == "embedding":
            return cls(layer, option, 0, option.weight[1])
        if recurrent := option.roles.get(_RECURRENT_INPUTS[0]):
            hidden = option.roles["0.forward.hidden_weight"].tensor.shape[1]
            return cls(layer, option, recurrent.tensor.shape[1], hidden)
        return cls(layer, option, 0, 0)

    @property
    def is_linear(self) -> bool:
        return self.option.kind.name == "linear"

    @property
    def reads_vectors(self) -> bool:
        return self.inputs > 0 and not self.option.is_convolution


def unfed_widths(
    linear: Iterable[tuple[int, int]], channels: Collection[int], fed: Collection[int]
) -> set[int]:
    """Return the widths that linear layers pass around in a circle that nothing else feeds.

    An autoencoder's image has such a width: its decoder makes it, but only from what it encoded.
    `linear` are the layers' inputs and outputs, and `channels` the convolutions' outputs.
    """
    steps = {(inputs, outputs) for inputs, outputs in linear if inputs != outputs}
    made = {outputs for _, outputs in steps}
    reached = {*fed, *(inputs for inputs, _ in steps if inputs not in made)}
    reached.update(
        outputs
        for inputs, outputs in steps
        if inputs in channels and outputs <= _MOST_WIDENING * inputs
    )
    while more := {outputs for inputs, outputs in steps if inputs in reached} - reached:
        reached |= more
    return made - reached - set(channels)


class Images:
    """Reorders the layers that the flags name, and records a doubt where another may need it."""

    def __init__(
        self,
        chosen: list[tuple[Layer, Candidate]],
        source: FileEvidence,
        known: Mapping[str, KnownLayer],
        other_widths: Mapping[str, int],
        flags: Flags,
        candidates: Candidates,
    ) -> None:
        """List the layers' sizes. `other_widths` are those of `KindChoice`."""
        self._source, self._known, self._other_widths = source, known, other_widths
        self._flags, self._candidates = flags, candidates
        self.doubts: list[Doubt] = []
        stages = self._stages = [_Stage.of(layer, option) for layer, option in chosen]
        self._options = [stage.option for stage in stages]
        convolutions = [stage for stage in stages if stage.option.is_convolution]
        self._widths = list(dict.fromkeys(stage.outputs for stage in reversed(convolutions)))
        self._inputs = list(dict.fromkeys(stage.inputs for stage in convolutions))
        self._readers = Counter(stage.inputs for stage in stages if stage.is_linear)
        self._makers = Counter(stage.outputs for stage in stages if stage.is_linear)
        linear = ((stage.inputs, stage.outputs) for stage in stages if stage.is_linear)
        self._unfed = unfed_widths(linear, self._widths, self._fed_widths())

    def reordered(self) -> list[tuple[Layer, Candidate]]:
        """Return the layers, with the pixels of each stated image in the target's order."""
        for at, stage in enumerate(self._stages):
            if stage.reads_vectors:
                self._settle(at, "flatten")
                if stage.is_linear:
                    self._settle(at, "unflatten")
        return [(stage.layer, option) for stage, option in zip(self._stages, self._options)]

    def _fed_widths(self) -> set[int]:
        """Return the widths made by embeddings, recurrent layers, and readers of a known image."""
        fed = set()
        for at, stage in enumerate(self._stages):
            reads_image = stage.reads_vectors and (
                self._stated(at, "flatten") or self._beside(at, "flatten")
            )
            if reads_image or not (stage.is_linear or stage.option.is_convolution):
                fed.add(stage.outputs)
        return fed

    def _stated(self, at: int, seam: Seam) -> str | None:
        name = self._stages[at].layer.first_name
        return self._flags.value_for(seam, name, self._source.values[name])

    def _size(self, at: int, seam: Seam) -> int:
        stage = self._stages[at]
        return stage.option.width or (stage.inputs if seam == "flatten" else stage.outputs)

    def _settle(self, at: int, seam: Seam) -> None:
        if stated := self._stated(at, seam):
            if (channels := self._reorder(at, seam, stated)) > 1:
                self._settle_norms(at, seam, channels)
        elif self._widths and not self._is_settled(at, seam):
            unexplained = self._unexplained_input if seam == "flatten" else self._unexplained_output
            if channels := self._beside(at, seam) or unexplained(self._stages[at]):
                self._doubt(at, seam, channels)

    def _is_settled(self, at: int, seam: Seam) -> bool:
        """Return whether the catalogue or --transpose says what becomes of the layer's values."""
        name = self._stages[at].layer.first_name
        if name in self._known and not (seam == "flatten" and self._known[name].may_flatten):
            return True
        return self._flags.matches("transpose", name, self._source.values[name])

    def _neighbours(self, at: int, seam: Seam) -> list[int]:
        """Return the norms on the image's side of a layer, and then the first other layer."""
        found = []
        for other in (
            range(at - 1, -1, -1) if seam == "flatten" else range(at + 1, len(self._stages))
        ):
            found.append(other)
            if not self._stages[other].option.width:
                break
        return found

    def _beside(self, at: int, seam: Seam) -> int:
        """Return the channels of the next convolution, if the layer's size fits its image."""
        size, neighbours = self._size(at, seam), self._neighbours(at, seam)
        if not neighbours or not (other := self._stages[neighbours[-1]]).option.is_convolution:
            return 0
        if seam == "flatten":
            widths = [other.outputs, self._other_widths.get(other.layer.module, 0)]
        elif not self._source.is_ordered:
            return 0
        else:  # a depthwise one reads as many channels as it makes, and a square one either way
            is_depthwise = other.inputs == 1 and not other.option.is_transposed
            widths = [other.outputs if is_depthwise else other.inputs]
            widths += [other.outputs] * (other.layer.module in self._other_widths)
        return next(iter(fitting_channels(size, widths)), 0)

    def _unexplained_input(self, stage: _Stage) -> int:
        """Return the channels of an image that fits a linear layer which no other layer feeds."""
        size = stage.inputs
        if not stage.is_linear or size == self._widths[0]:
            return 0  # it reads the last image, pooled
        feeds_itself = stage.outputs == size and self._readers[size] == 1
        if self._readers[size] <= self._makers[size] - feeds_itself and size not in self._unfed:
            return 0
        widths = [*self._widths, *self._other_widths.values()]
        return next(iter(fitting_channels(size, widths)), 0)

    def _unexplained_output(self, stage: _Stage) -> int:
        """Return the channels of a square image that fits a linear layer which feeds no other."""
        size = stage.outputs
        if self._source.is_ordered or (self._readers[size] and size not in self._unfed):
            return 0
        for width in sorted(self._inputs, reverse=True):
            pixels, rest = divmod(size, width or 1)
            if width > _MOST_COLOURS and not rest and 1 < pixels == math.isqrt(pixels) ** 2:
                return width
        return 0

    def _settle_norms(self, at: int, seam: Seam, channels: int) -> None:
        """Reorder the norms between a layer and its image, which hold a value for each pixel."""
        size, is_ordered = self._size(at, seam), self._source.is_ordered
        others = [s for s in self._stages if s.outputs == size and s is not self._stages[at]]
        for norm in self._neighbours(at, seam) if is_ordered else range(len(self._stages)):
            if (
                self._stages[norm].option.width != size
                or self._options[norm] is not self._stages[norm].option
            ):
                continue
            if stated := self._stated(norm, seam):
                self._reorder(norm, seam, stated)
            elif is_ordered or not others:
                self._reorder(norm, seam, str(channels))
            else:
                self._doubt(norm, seam, channels)

    def _reorder(self, at: int, seam: Seam, stated: str) -> int:
        """Put a layer's values in the target's order of pixels, and return the image's channels."""
        option, size = self._options[at], self._size(at, seam)
        if not stated.isdecimal() or not int(stated) or size % int(stated):
            side = "inputs" if seam == "flatten" else "outputs"
            name = self._stages[at].layer.first_name
            raise UsageError(f"--{seam}: '{name}' has {size} {side}, not a multiple of {stated}.")
        axis = int(seam == "flatten" and not option.width)
        reorder = ReorderPixels(axis, int(stated), not self._source.convention.channels_last)
        moved = ("weight", *_RECURRENT_INPUTS) if axis else option.roles.keys() - {"count"}
        roles = {
            role: value.then(reorder) if role in moved else value
            for role, value in option.roles.items()
        }
        self._options[at] = self._candidates.with_roles(option, roles)
        return int(stated)

    def _doubt(self, at: int, seam: Seam, channels: int) -> None:
        name = self._stages[at].layer.first_name
        verb = "reading" if seam == "flatten" else "making"
        question = f"{verb} a flattened image of {channels} channels or not"
        flags = (f"--{seam} {{}}={channels}", f"--{seam} {{}}=1")
        self.doubts.append(Doubt(name, self._source.values[name].tensor.shape, question, flags))


def fitting_channels(size: int, channels: Iterable[int]) -> list[int]:
    """Return the channel counts that a flattened image of `size` values could have, each once."""
    return [count for count in dict.fromkeys(channels) if 1 < count < size and size % count == 0]
