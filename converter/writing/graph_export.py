"""`--to onnx`: a graph needs the model's code, so a framework builds the model and exports it."""

import tempfile
from contextlib import closing

from ..common.errors import MappingError, listed
from ..common.remarks import Code, Remark
from ..frameworks import environments
from ..live_models.graphs import exporting_side
from ..live_models.inputs import accepted_batches, at_the_real_size
from ..live_models.live_model import Side
from ..live_models.request import ModelRequest
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..storage.streaming import Progress
from .destination import Destination
from .jobs import WriteJob
from .staging import staged


class GraphJob(WriteJob):
    """Loads the planned weights into a live model, whose framework writes the file."""

    def __init__(
        self, plan: Plan, inputs: Inputs, destination: Destination, models: ModelRequest
    ) -> None:
        super().__init__(plan, inputs, destination)
        self._models = models

    def _model(self) -> Side:
        return exporting_side(self.plan, self._models, self.destination.format.exported_by or "")

    def rehearse(self) -> None:
        environments.find(self._model().framework)
        self._check_equalities()

    def write(self, progress: Progress | None) -> None:
        model = self._model()
        self._check_equalities()
        model.build()
        with closing(model), tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
            batches, findings = accepted_batches(self.plan, model, self._models, folder)
            if findings:
                raise MappingError(
                    f"The weights do not fit the model:\n{listed(map(str, findings))}"
                )
            example = at_the_real_size(batches, model, self._models, folder, None)[0]
            if not self._models.inputs:  # the exporter takes a size of 1 for a fixed one
                example = {
                    n: array.repeat(1 + (len(array) == 1), 0) for n, array in example.items()
                }
            with staged(self.destination, self._sources, self.plan.nbytes) as output:
                self._add_small_files(output)
                model.export(folder, example, f"{output.folder}/{output.name}")
        text = f"Exported from {model.model} by {model.runner}."
        self.account.remarks.append(Remark(Code.OUTPUT, text))
