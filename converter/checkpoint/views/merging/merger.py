"""Applies a whole adapter to a base's tensors, as `merge_and_unload` would."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from ....common.errors import SourceError
from ....common.records import Config
from ....common.remarks import Code, Remark
from ....formats.lora.adapter import Adapter, AdapterSettings, Update
from ....registry import loading, words
from ....tensors import boxes
from ....tensors.computed import cast
from ....tensors.dtypes import DType
from ....tensors.tensor import Tensor, Unreadable
from . import layers
from .names import skipped_layer, weight_of

UNMERGED = "Run the adapter unmerged, or train it on a base whose layers are not tied."


class Merger:
    """Holds the model's tensors as the adapter changes them. Tied tensors are one object."""

    def __init__(
        self, base: Mapping[str, Tensor], config: Config, settings: AdapterSettings
    ) -> None:
        self.tensors = dict(base)
        self.remarks: list[Remark] = []
        self.new: list[str] = []  # tensors that the base lacks, such as a classifier's
        self._base, self._config, self._settings = base, config, settings
        self._wide: dict[str, DType] = {}  # tensors that are in float32 for now: their own dtype
        self._copied: set[str] = set()  # these no longer share their weight
        self._ties: dict[Tensor, list[str]] = {}
        for name, tensor in base.items():
            self._ties.setdefault(tensor, []).append(name)

    def apply(self, adapter: Adapter, dtype: DType | None, allow_overflow: bool) -> None:
        """Merged weights are rounded once: to `dtype`, or else to their own."""
        for name, tensor in adapter.shared.items():
            if name in self.tensors:
                self._replace(self._tied_to(name), tensor)
            elif name not in adapter.copies and not words.is_buffer(name, tensor):
                raise self._misfit(f"the base has no '{name}'")
        for name, tensor in adapter.copies.items():
            self._add_copy(name, tensor, adapter.ties_copies)
        for name, rows in adapter.rows.items():
            with self._fitting(name) as table:
                self._replace(self._tied_to(name), layers.with_rows(table, rows, name))
        for update in adapter.updates:
            self._merge(update, adapter)
        self._merge_parameters(adapter)
        if skipped := skipped_layer(adapter, self._base):
            raise self._misfit(f"it has no update for '{skipped}', which its config targets")
        for name in list(self._wide):
            if earlier_dtype := self._wide.get(name):
                rounded = cast(self.tensors[name], dtype or earlier_dtype, name, allow_overflow)
                for tied in self._tied_to(name):
                    self.tensors[tied] = rounded
                    del self._wide[tied]

    def untied(self) -> list[str]:
        """Return the copies that have come apart from a tensor to which the base ties them."""
        tied = (names for names in self._ties.values() if len(names) > 1)
        return [name for names in tied for name in names if name in self._copied]

    def _misfit(self, problem: str) -> SourceError:
        return layers.other_base(self._settings.label, problem, self._settings.base)

    @contextmanager
    def _fitting(self, name: str) -> Iterator[Tensor]:
        """Give one of the tensors. A ValueError inside says why the adapter does not fit it."""
        if name not in self.tensors:
            raise self._misfit(f"the base has no '{name}'")
        if isinstance(tensor := self.tensors[name], Unreadable):
            raise SourceError(
                f"{self._settings.label}: it changes '{name}', which is {tensor.kind}.",
                "Merge it with the library that trained it, and convert the result.",
            )
        try:
            yield tensor
        except ValueError as reason:
            raise self._misfit(f"'{name}' {reason}") from None

    def _tied_to(self, name: str) -> list[str]:
        """Return all the names that this tensor has."""
        if name in self._copied:
            return [name]
        return [tied for tied in self._ties[self._base[name]] if tied not in self._copied]

    def _replace(self, names: Sequence[str], tensor: Tensor) -> None:
        """A vocabulary or a classifier may have another number of rows."""
        with self._fitting(names[0]) as tensor_name:
            if tensor_name.shape[1:] != tensor.shape[1:] or len(tensor_name.shape) != len(
                tensor.shape
            ):
                raise ValueError(
                    f"is {boxes.show(tensor_name.shape)}, not {boxes.show(tensor.shape)}"
                )
        narrowed = cast(
            tensor, tensor_name.dtype if tensor_name.dtype.is_float else None, names[0], False
        )
        self.tensors.update(dict.fromkeys(names, narrowed))

    def _add_copy(self, name: str, tensor: Tensor, keeps_ties: bool) -> None:
        if name not in self.tensors:
            self.new.append(name)
            largest = max(
                self._base.values(),
                key=lambda base_tensor: base_tensor.dtype.is_float * base_tensor.count,
            )
            self.tensors[name] = cast(tensor, largest.dtype, name, False)
        if name in self.new or not keeps_ties:
            self._copied.add(name)
        self._replace(self._tied_to(name), tensor)

    def _widen(self, name: str, merged: Tensor) -> None:
        for tied in self._tied_to(name):
            self._wide.setdefault(tied, self.tensors[tied].dtype)
            self.tensors[tied] = merged

    def _merge(self, update: Update, adapter: Adapter) -> None:
        weight, bias = weight_of(update.layer, self.tensors), f"{update.layer}.bias"
        is_turned = words.is_transposed_linear(weight, self._config)
        turns_squares = adapter.turns_squares if is_turned is None else is_turned
        with self._fitting(weight) as weight_name:
            is_tied = len(self._tied_to(weight)) > 1
            if is_tied and adapter.ties_updates and weight in self._wide:
                return  # the tied layers share one update too
            self._widen(weight, layers.merged_weight(weight_name, update, turns_squares))
            if update.bias:
                self._widen(bias, layers.merged_bias(self.tensors.get(bias), update))
        if is_tied and not adapter.ties_updates:
            text = (
                f"'{weight}' is tied to another layer, which its update changes too, as it does in "
                "merge_and_unload. The merged model computes otherwise than the adapted one."
            )
            self.remarks.append(Remark(Code.TIED_UPDATE, text, [weight], UNMERGED))

    def _merge_parameters(self, adapter: Adapter) -> None:
        """Square experts lie as the adapter's other experts do, or else as PEFT assumes."""
        chosen = [self._chosen(choices) for choices in adapter.of_parameters]
        stacks = (way for update, way in chosen if len(self.tensors[update.layer].shape) == 3)
        usual = next((way for way in stacks if way is not None), None)
        if chosen and usual is None:
            usual = loading.has_transposed_experts(self._config) in adapter.turns_stacks_if_marked
        for update, _ in chosen:
            with self._fitting(update.layer) as stack:
                self._widen(update.layer, layers.merged_stack(stack, update, bool(usual)))

    def _chosen(self, choices: Sequence[Update]) -> tuple[Update, bool | None]:
        """A file does not say which of a module's parameters an update is for, but shapes do."""
        fitting, errors = [], []
        for update in [choice for choice in choices if choice.layer in self.tensors] or choices[:1]:
            try:
                with self._fitting(update.layer) as stack:
                    fitting.append((update, layers.stack_orientation(stack, update)))
            except SourceError as error:
                errors.append(error)
        if len(fitting) > 1:
            raise SourceError(
                f"{self._settings.label}: one of its updates fits both '{fitting[0][0].layer}' and "
                f"'{fitting[1][0].layer}', and it does not say which is meant.",
                "Merge it with the library that trained it, and convert the result.",
            )
        if not fitting:
            raise errors[0]
        return fitting[0]
