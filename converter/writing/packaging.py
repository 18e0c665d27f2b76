"""A `.keras` file or a SavedModel: a preset is written, and its framework loads and saves that."""

import os
import tempfile
from contextlib import ExitStack

from ..common.errors import MappingError
from ..common.remarks import Code, Remark
from ..frameworks import environments, processes
from ..frameworks.processes import Refused
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..registry import loaders
from ..storage.streaming import Progress
from .destination import Destination, OutputRequest
from .jobs import WeightsJob, WriteJob
from .staging import staged


class PackageJob(WriteJob):
    """Writes an output that holds a library's model as well as its weights."""

    def __init__(
        self, plan: Plan, inputs: Inputs, destination: Destination, stack: ExitStack
    ) -> None:
        """`stack` keeps the preset until the conversion ends."""
        super().__init__(plan, inputs, destination)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        self.checked_at = os.path.join(folder, "preset", "")
        request = OutputRequest(destination.format.packaged_from)
        self._preset = WeightsJob(plan, inputs, Destination(self.checked_at, request), None)
        self._preset.account = self.account
        self._framework = destination.format.loaded_by

    def lay_out(self) -> None:
        self._preset.lay_out()
        assert self.plan.known
        format = self.destination.format.name
        self.loader = loaders.loader_of_a_package(self.plan.known, format)

    def remarks(self, expected_commit: str | None) -> list[Remark]:
        return self._preset.remarks(expected_commit)

    def rehearse(self) -> None:
        environments.find(self._framework)
        self._preset.rehearse()

    def write(self, progress: Progress | None) -> None:
        assert self._preset.loader and self.loader
        runner = processes.runner(self._framework)
        self._preset.write(progress)
        model_alone = {**self._preset.loader, "tokenizer": None, "processor": None}
        with staged(self.destination, self._sources, self.plan.nbytes) as output:
            path = os.path.join(output.folder, self.destination.entry)
            try:
                reply = runner.ask(
                    "package",
                    effort=4,
                    lines=loaders.lines_of(model_alone, self.checked_at),
                    path=path,
                    as_graph=self.destination.is_folder,
                    reopening=loaders.lines_of(self.loader, path),
                )
            except Refused as refusal:
                raise MappingError(
                    f"{runner} cannot save this model as {self.destination.format.name}: "
                    f"{' '.join(refusal.cause.split()):.400}",
                    f"Write a preset with --to {self.destination.format.packaged_from}.",
                ) from None
        text = f"Saved from {reply['class']} by {runner}. It takes {', '.join(reply['inputs'])}."
        self.account.remarks.append(Remark(Code.OUTPUT, text))
