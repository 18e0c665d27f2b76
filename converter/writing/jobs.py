"""Runs a plan. A job is first laid out, and then written or, on a dry run, rehearsed."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

from ..checkpoint.weights import Weights
from ..common.records import Config, Json
from ..common.remarks import Remark, for_output
from ..common.stamps import Stamps, present
from ..formats.config_claims import is_narrow, source_convention
from ..formats.file_names import MODEL_FILES
from ..formats.folder_settings import has_tokenizer, medium_in
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..registry import conventions, loaders
from ..registry.loaders import Holdings
from ..storage.output import Contents, Output
from ..storage.streaming import Progress
from ..tensors.blobs import Blob
from ..tensors.differences import are_equal, looks_equal
from ..tensors.tensor import Tensor
from . import writer
from .account import Account
from .destination import Destination
from .side_files import SideFiles
from .staging import staged
from .whole_tree import whole_tree, with_attributes_of


class OptimizerRequest(NamedTuple):
    """What the user says of the training state that is to be carried."""

    file: str | None  # where it was saved apart from the weights
    settings: Config  # from --set


class WriteJob:
    """Writes one plan to one destination."""

    def __init__(self, plan: Plan, inputs: Inputs, destination: Destination) -> None:
        self.plan, self.destination, self._inputs = plan, destination, inputs
        self.account = Account(plan, inputs.source)
        self._small_files: dict[str, Blob] = {}  # the config and the tokenizer, by their paths
        self.side_files: list[str] = []  # all that is written besides the weights
        self.loader: Json | None = None  # the calls with which a library opens the output
        self.checked_at = ""  # what a check reads, where the output is made of something else

    def lay_out(self) -> None:
        """Work out the output's files, and add to the account all that is to be said of them."""
        side_files = SideFiles(self.plan, self._inputs, self.destination, self.account.remarks)
        self._small_files = side_files.files()
        self.side_files = list(self._small_files)
        files, config = self._small_files.get, side_files.config
        is_readable = side_files.has_usable_tokenizer and has_tokenizer(files)
        self._holdings = Holdings(is_readable, medium_in(files), is_narrow(config))
        self._config = config if files("config.json") else None
        self.account.remarks += self.destination.remarks()

    def rehearse(self) -> None:
        """Raise whatever writing would, and write nothing. `lay_out` comes first."""
        raise NotImplementedError

    def write(self, progress: Progress | None) -> None:
        """Write the output. `lay_out` comes first."""
        raise NotImplementedError

    def remarks(self, expected_commit: str | None) -> list[Remark]:
        """Return the remarks on the source and on the output, as they apply to this output."""
        remarks = [*self._inputs.source.remarks(expected_commit), *self.account.remarks]
        return for_output(remarks, self._has_config)

    @property
    def _has_config(self) -> bool:
        """Whether the output states the model's settings, or would if the source's were sound."""
        destination, source = self.destination, self._inputs.source.checkpoint
        would_copy = destination.holds_side_files and source.invalid_config
        return bool("config.json" in self._small_files or destination.format.layout or would_copy)

    @property
    def _file_in_folder(self) -> str:
        """The name of the weights inside DST; "" where DST itself is what a loader takes."""
        return self.destination.name.partition("/")[2]

    def check_equalities(self, are_equal: Callable[[Tensor, Tensor], bool] = are_equal) -> None:
        """Read the tensors of which the output keeps only one. Raises if they differ."""
        label = self._inputs.source.checkpoint.label
        self.account.remarks += self.plan.check_equalities(label, are_equal)

    def _add_small_files(self, output: Output) -> None:
        for name, blob in self._small_files.items():
            output.file(f"{self.destination.entry}/{name}").blob(blob)

    @property
    def reads(self) -> Stamps:
        """Every file of the source's that was opened or looked for."""
        return self._inputs.source.checkpoint.reads

    @property
    def _sources(self) -> set[str]:
        """The files that have been read so far, none of which may be replaced."""
        return present(self.reads)


@contextmanager
def output_of(
    jobs: Sequence[WriteJob], destination: Destination, reads: Stamps, progress: Progress | None
) -> Iterator[Output]:
    """As `staged`, for jobs whose outputs may keep one tensor for two. Those are compared."""
    plans, turns = [job.plan for job in jobs], None
    if destination.streamed_with:
        from . import streamed

        turns = streamed.turns_for(plans, destination.streamed_with, reads)
    for job in () if turns else jobs:
        job.check_equalities()
    size = sum(plan.nbytes for plan in plans)
    with staged(destination, present(reads), size, progress, turns) as output:
        yield output
        if turns:
            output.flush()
            for job in jobs:
                job.check_equalities(partial(streamed.hash_alike, turns))


class WeightsJob(WriteJob):
    """Writes an output in any format that holds tensors and no code."""

    def __init__(
        self,
        plan: Plan,
        inputs: Inputs,
        destination: Destination,
        optimizer: OptimizerRequest | None,
    ) -> None:
        super().__init__(plan, inputs, destination)
        self._optimizer = optimizer

    def lay_out(self) -> None:
        tensors = self.plan.tensors
        writer.check_dtypes(tensors, self.destination, self.plan.quantised)
        super().lay_out()  # it settles the name of the weights, which the optimizer's file follows
        self._contents = self._contents_of(tensors)
        self.side_files += map(os.path.basename, self._contents.beside)
        self._structure = self._structure_of_output()
        self.loader = self._loader()

    def _loader(self) -> Json | None:
        """Return the calls with which a library opens the output, if one does."""
        plan, destination = self.plan, self.destination
        file = self._file_in_folder
        if self._inputs.source.is_everything:
            return None
        if commands := destination.format.hook("commands_for"):
            program, lines = commands(self._structure)
            return loaders.by_lines(program, lines, file, "shell") if lines else None
        loader = None
        if self._config is not None:
            loader = plan.known and loaders.loader_of(plan.known, file, self._holdings)
            if not loader and self.is_for_its_class:
                loader = loaders.loader_by_claims(self._config, file, self._holdings)
        if loader or destination.shard_bytes or self._optimizer:
            return loader
        if not (plan.known and self._has_planned_names):
            return None
        return loaders.loader_by_constructor(plan.known, destination.format.name, file)

    @property
    def is_for_its_class(self) -> bool:
        """Whether the class that saved the source, whichever that is, would load the output."""
        is_claimed = self._config is not None and not source_convention(self._config)
        convention = self.plan.convention or conventions.reference()
        is_alike = conventions.alike(convention, conventions.reference())
        return (
            is_claimed and is_alike and self._is_as_claimed and self._file_in_folder in MODEL_FILES
        )

    @property
    def _is_as_claimed(self) -> bool:
        """Whether the output has all the tensors of the class that its config names."""
        plan = self.plan
        has_its_names = plan.outputs.keys() == plan.parity.source_values.keys()
        return has_its_names or bool(source_convention(self._inputs.source.checkpoint.config))

    @property
    def _has_planned_names(self) -> bool:
        """Whether the output has just the names of its layout, whatever the flags did."""
        assert self.plan.known
        table = self.plan.known.target.table(self.plan.known.target.prefix)
        return not self.plan.losses.by_user and all(any(table.find(n)) for n in self.plan.outputs)

    def rehearse(self) -> None:
        reads_values = not self.destination.streamed_with  # they would all have to be fetched
        self.check_equalities(are_equal if reads_values else looks_equal)
        with tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
            if self.destination.is_folder:
                os.mkdir(os.path.join(folder, self.destination.entry))
            self.fill(Output(folder, self.destination.name, lambda files: None))
        if reads_values:
            writer.check_overflows(self.plan.tensors)

    def write(self, progress: Progress | None) -> None:
        with output_of([self], self.destination, self.reads, progress) as output:
            self.fill(output)

    def fill(self, output: Output) -> None:
        """Have the format's writer lay out its files. No tensor is read until they are flushed."""
        self._describe(output)
        self._add_small_files(output)
        writer.write(self._contents.main, self.destination, output)
        for name, values in self._contents.beside.items():
            writer.write(values, self.destination, output.beside(name))

    def _contents_of(self, tensors: Mapping[str, Tensor]) -> Contents:
        plan, inputs, destination = self.plan, self._inputs, self.destination
        if self._optimizer:
            from . import optimizer_state

            return optimizer_state.carry_training(
                plan, inputs, destination, *self._optimizer, self.account
            )
        if model := self._file_with_the_same_names:
            tensors = with_attributes_of(model, tensors, destination)
        if inputs.source.is_everything:
            return Contents(whole_tree(plan, tensors, inputs.source, destination, self.account))
        return Contents(tensors)

    @cached_property
    def _file_with_the_same_names(self) -> Weights | None:
        """The template or source with the output's names, whose object graph the output keeps."""
        outputs, source = self.plan.outputs, self._inputs.source
        keeps_names = all(value.sources == (name,) for name, value in outputs.items())
        is_whole = keeps_names and len(outputs) == len(source.selection.tensors)
        return self._inputs.template or (source if is_whole else None)

    def _describe(self, output: Output) -> None:
        """Tell the writer what it needs besides the tensors."""
        plan, source = self.plan, self._inputs.source
        output.convention, output.layer_names = plan.convention, dict(plan.layer_names)
        output.structure = self._structure
        if plan.traits.keeps_metadata:
            output.metadata = source.checkpoint.metadata

    def _structure_of_output(self) -> Any:
        """Return what the format stores around its tensors, such as a config."""
        if make := self.destination.format.hook("structure_for"):
            settings = self.plan.known.all_settings() if self.plan.known else None
            return make(self._inputs.source.checkpoint, settings, self.account.remarks)
        model = self._file_with_the_same_names
        return model.checkpoint.structure if model else None
