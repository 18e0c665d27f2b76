"""What an adapter says, whichever library saved it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from math import isfinite, sqrt
from typing import Any, NamedTuple

from ...common.errors import SourceError
from ...common.records import Config, frozen
from ...tensors import boxes
from ...tensors.tensor import Tensor


class Update(NamedTuple):
    """A layer's weight gains scale * up @ down."""

    layer: str
    down: Tensor  # (rank, in), and a convolution's kernel
    up: Tensor  # (out, rank)
    scale: float
    is_turned: bool | None  # the weight is (in, out); None where only a flag of the config says so
    magnitude: Tensor | None = None  # DoRA's, for each output
    bias: Tensor | None = None  # the layer's bias gains scale times this
    component: str = ""  # the model of a pipeline that it is for

    # In an update of a bare parameter, `layer` is that parameter, and this is each expert's rank.
    rank: int = 0


class Rows(NamedTuple):
    """The rows of a table that were trained, and their places in it."""

    places: Sequence[int]
    values: Tensor


class Adapter(NamedTuple):
    """Its names are those of the plain model."""

    updates: list[Update]
    shared: Mapping[str, Tensor]  # loaded into the base's own tensors, and so into any tied to them
    copies: Mapping[str, Tensor] = frozen({})  # of modules that were trained as a copy
    unused: Mapping[str, str] = frozen({})  # why stored tensors count for nothing
    turns_squares: bool = False
    targets: tuple[str, ...] = ()  # last levels of layers that it adapts in every block
    of_parameters: Sequence[Sequence[Update]] = ()  # of each, one for every parameter it may mean
    rows: Mapping[str, Rows] = frozen({})
    ties_copies: bool = False  # tied layers were trained as one copy
    ties_updates: bool = False  # or with one update
    # Stacked experts count as (experts, in, out) if their class's `is_transposed` is among these.
    turns_stacks_if_marked: tuple[bool, ...] = (True,)

    def changed_names(self) -> set[str]:
        """Return the names of the weights that it updates, and of the tensors that it replaces."""
        return {*self.shared, *self.copies, *(f"{update.layer}.weight" for update in self.updates)}

    def renamed(self, rename: Callable[[str], str]) -> Adapter:
        """Return the adapter with each tensor's name changed."""
        layers = (
            rename(f"{update.layer}.weight").removesuffix(".weight") for update in self.updates
        )
        return self._replace(
            updates=[update._replace(layer=layer) for update, layer in zip(self.updates, layers)],
            shared={rename(name): tensor for name, tensor in self.shared.items()},
            copies={rename(name): tensor for name, tensor in self.copies.items()},
            rows={rename(name): rows for name, rows in self.rows.items()},
            of_parameters=[
                [update._replace(layer=rename(update.layer)) for update in choices]
                for choices in self.of_parameters
            ],
        )


class AdapterSettings(NamedTuple):
    """An adapter's config, and the module that reads its tensors."""

    config: Config
    label: str
    library: Any

    @property
    def base(self) -> str:
        """The model that it was trained on, if it says."""
        return str(self.config.get("base_model_name_or_path") or "")[:200]


def refuse_options(config: Config, known: Collection[str], label: str) -> None:
    """Any option that is switched on must be one that merging follows, or that changes nothing."""
    for key, value in config.items():
        if value and key not in known:
            raise unimplemented(label, key, value)


def unimplemented(label: str, key: str, value: Any) -> SourceError:
    """The error for an option that merging would have to heed."""
    return SourceError(
        f"{label}: the adapter has {key} = {value!s:.60}, which --merge-lora does not implement.",
        "Merge it with the library that trained it, and convert the result.",
    )


def scale_of(layer: str, rank: int, alpha: float | None, is_rs: bool, label: str) -> float:
    """Return alpha / rank, or for rsLoRA alpha over the rank's root."""
    if alpha is None or not isfinite(alpha):
        raise SourceError(f"{label}: its config gives no number as lora_alpha for '{layer}'.")
    return alpha / (sqrt(rank) if is_rs else rank)


def rank_of(layer: str, down: Tensor, rank: int | None, label: str) -> int:
    """Return the rank of a layer's matrices, which must be `rank` if the config states one."""
    if len(down.shape) < 2 or not down.count or rank not in (None, down.shape[0]):
        raise SourceError(
            f"{label}: the matrices of '{layer}' ({boxes.show(down.shape)}) do not have the rank "
            f"{rank} that the config gives.",
            "The config belongs to another adapter. Use the one that was saved with these weights.",
        )
    return down.shape[0]


def half_missing(label: str, layer: str, part: str) -> SourceError:
    """The error for a layer that has only some of its matrices."""
    return SourceError(
        f"{label}: '{layer}' lacks its {part}.", "The adapter is incomplete. Save it again."
    )
