"""Writes a pipeline's models and its other files as one output."""

import os
from collections.abc import Mapping

from ..checkpoint.pipelines import Pipeline
from ..common.errors import OutputError
from ..common.records import Json
from ..common.remarks import Code, Remark
from ..common.stamps import Stamps, files_below, present
from ..formats import config_claims
from ..formats.file_names import PIPELINE_INDEX, SIDE_FILES, looks_like_weights
from ..registry import conventions, loaders
from ..storage.streaming import Progress
from ..tensors.blobs import json_file
from .destination import Destination
from .jobs import WeightsJob, output_of


class PipelineJob:
    """`jobs` are the models', by their components' names. Each has a subfolder of DST."""

    def __init__(
        self, pipeline: Pipeline, jobs: Mapping[str, WeightsJob], destination: Destination
    ) -> None:
        self.pipeline, self._jobs, self.destination = pipeline, jobs, destination
        self.loader: Json | None = None
        self._index = config_claims.as_read(pipeline.stated)

    @property
    def reads(self) -> Stamps:
        """Every file that was opened."""
        reads = dict(self.pipeline.reads)
        for job in self._jobs.values():
            reads.update(job.reads)
        return reads

    def lay_out(self) -> None:
        """Work out all the files, and raise if they may not be written."""
        for job in self._jobs.values():
            job.lay_out()
        own = {f"{name}/{file}" for name, job in self._jobs.items() for file in job.side_files}
        self._files = {n: blob for n, blob in self.pipeline.other_files().items() if n not in own}
        self.side_files = sorted({*self._files, *own})
        if all(job.is_for_its_class for job in self._jobs.values()):
            self.loader = loaders.loader_of_a_pipeline()
            if config_claims.source_convention(self._index):
                index = config_claims.released(self._index)
                self._files[PIPELINE_INDEX] = json_file(PIPELINE_INDEX, index)
        else:  # its library would fill the models with random values
            index = config_claims.withheld(self._index, conventions.reference(), None)
            self._files[PIPELINE_INDEX] = json_file(PIPELINE_INDEX, index)
        self.destination.check(present(self.reads))
        self._spare_other_files()

    def _spare_other_files(self) -> None:
        """A component's folder is replaced whole, so it may hold nothing but a model."""
        location = self.destination.location
        written = {os.path.join(location, *name.split("/")) for name in self.side_files}
        for component in self.pipeline.components():
            for path in files_below(os.path.join(location, component)):
                name = os.path.basename(path)
                if os.path.lexists(path) and not (
                    path in written or name in SIDE_FILES or looks_like_weights(name)
                ):
                    raise OutputError(
                        f"{path}: writing the pipeline would remove it.",
                        "Move it away, or write to another folder.",
                    )

    def remarks(self) -> list[Remark]:
        """Return the remarks on all the models, each under its component's name."""
        remarks = [
            remark._replace(text=f"{name}: {remark.text}")
            for name, job in self._jobs.items()
            for remark in job.remarks(None)
            if remark.code not in (Code.OTHER_FILES, Code.SHADOWED_OUTPUT)  # those files go
        ]
        if others := self.pipeline.left_out():
            text = f"{', '.join(others[:5])} beside the components is no part of the pipeline."
            remarks.append(Remark(Code.SOURCE, text, others))
        return remarks

    def rehearse(self) -> None:
        """Raise whatever writing would, and write nothing."""
        for job in self._jobs.values():
            job.rehearse()

    def write(self, progress: Progress | None) -> None:
        """Write the folder, whole or not at all."""
        entry, jobs = self.destination.entry, self._jobs
        with output_of(list(jobs.values()), self.destination, self.reads, progress) as output:
            for name, blob in self._files.items():
                output.file(f"{entry}/{name}").blob(blob)
            for name, job in jobs.items():
                os.makedirs(os.path.join(output.folder, entry, name), exist_ok=True)
                job.fill(output.below(entry, job.destination.name))
