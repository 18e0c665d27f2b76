"""Runs a plan. A job is first laid out, which is all that a dry run does, and then written."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ..checkpoint.weights import Weights
from ..common.lazy import on_first_use
from ..common.records import Config, Json
from ..common.stamps import present
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..storage.output import Contents, Output
from ..storage.streaming import Progress
from ..tensors.tensor import Tensor
from . import writer
from .destination import Destination
from .remarks import Remarks
from .side_files import SideFiles
from .staging import staged
from .whole_tree import whole_tree, with_attributes_of

if TYPE_CHECKING:
    from . import optimizer_state
else:
    optimizer_state = on_first_use("converter.writing.optimizer_state")


class OptimizerRequest(NamedTuple):
    """What the user says of the training state that is to be carried."""

    file: str | None  # where it was saved apart from the weights
    settings: Config  # from --set


class Job:
    """Writes one plan to one destination."""

    def __init__(self, plan: Plan, inputs: Inputs, destination: Destination) -> None:
        self.plan, self.destination, self._inputs = plan, destination, inputs
        self.remarks = Remarks(plan, inputs.source)
        self.side_files: list[str] = []  # all that is written besides the weights
        self.loader: Json | None = None  # the calls with which a library opens the output

    def run(self, dry_run: bool, progress: Progress | None) -> None:
        """Write the output. A dry run only finds what would be written, or would stop that."""
        raise NotImplementedError

    def _check_equalities(self) -> None:
        self.remarks.warnings += self.plan.check_equalities(self._inputs.source.checkpoint.label)

    @property
    def _sources(self) -> set[str]:
        """The files that have been read so far, none of which may be replaced."""
        return present(self._inputs.source.checkpoint.reads)


class WeightsJob(Job):
    """For every format that holds tensors and no code."""

    def __init__(
        self,
        plan: Plan,
        inputs: Inputs,
        destination: Destination,
        optimizer: OptimizerRequest | None,
    ) -> None:
        super().__init__(plan, inputs, destination)
        self._optimizer = optimizer

    def run(self, dry_run: bool, progress: Progress | None) -> None:
        plan, destination = self.plan, self.destination
        tensors = plan.tensors
        writer.check_dtypes(tensors, destination, plan.quantised)
        contents = self._contents(tensors)
        side_files = SideFiles(plan, self._inputs.source, destination, self.remarks)
        small_files, self.loader = side_files.files(), side_files.loader
        self.side_files = [*small_files, *map(os.path.basename, contents.beside)]
        self.remarks.warnings += destination.warnings()
        structure = self._structure()
        if dry_run:
            return
        self._check_equalities()
        with staged(destination, self._sources, plan.nbytes, progress) as output:
            self._describe(output)
            output.structure = structure
            for name, blob in small_files.items():
                output.file(f"{destination.entry}/{name}").blob(blob)
            writer.write(contents.main, destination, output)
            for name, values in contents.beside.items():
                writer.write(values, destination, output.beside(name))

    def _contents(self, tensors: Mapping[str, Tensor]) -> Contents:
        plan, inputs, destination = self.plan, self._inputs, self.destination
        if self._optimizer:
            return optimizer_state.carry_training(
                plan, inputs, destination, *self._optimizer, self.remarks
            )
        if model := self._file_with_the_same_names:
            tensors = with_attributes_of(model, tensors, destination)
        if inputs.source.is_everything:
            return Contents(whole_tree(plan, tensors, inputs.source, destination, self.remarks))
        return Contents(tensors)

    @cached_property
    def _file_with_the_same_names(self) -> Weights | None:
        """What it keeps beside its tensors, such as an object graph, holds for the output too."""
        outputs, source = self.plan.outputs, self._inputs.source
        keeps_names = all(value.sources == (name,) for name, value in outputs.items())
        is_whole = keeps_names and len(outputs) == len(source.selection.tensors)
        return self._inputs.template or (source if is_whole else None)

    def _describe(self, output: Output) -> None:
        """Tell the writer what it needs besides the tensors."""
        plan, source = self.plan, self._inputs.source
        output.convention, output.layer_names = plan.convention, dict(plan.layer_names)
        if plan.method not in ("conventions", "template", "flow"):
            output.metadata = source.checkpoint.metadata

    def _structure(self) -> Any:
        """What the format keeps around its tensors."""
        if make := self.destination.format.hook("structure_for"):
            settings = self.plan.known.all_settings() if self.plan.known else None
            return make(self._inputs.source.checkpoint, settings, self.remarks.warnings)
        model = self._file_with_the_same_names
        return model.checkpoint.structure if model else None
