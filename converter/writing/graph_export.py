"""`--to onnx`: a graph needs the model's code, so a framework builds the model and exports it."""

import tempfile
from contextlib import closing

from ..common.errors import MappingError
from ..common.records import Json
from ..common.remarks import Code, Remark
from ..frameworks import environments
from ..frameworks.processes import Refused
from ..live_models.graphs import example_to_trace, exporting_side, with_claimed_class
from ..live_models.input_batches import Batch
from ..live_models.live_model import Side
from ..live_models.request import ModelRequest
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..registry import libraries, loaders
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
        self._framework = destination.format.exported_by or ""
        self._models = with_claimed_class(plan, models, self._framework)

    def lay_out(self) -> None:
        self._model = exporting_side(self.plan, self._models, self._framework)
        super().lay_out()
        self.loader = loaders.loader_of_a_graph(self._file_in_folder, self._holdings)

    def rehearse(self) -> None:
        environments.find(self._model.framework)
        self.check_equalities()

    def write(self, progress: Progress | None) -> None:
        model = self._model
        self.check_equalities()
        with closing(model), tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
            try:
                model.build()
                example = self._example(model, folder)
                with staged(self.destination, self._sources, self.plan.nbytes) as output:
                    self._add_small_files(output)
                    graph = model.export(folder, example, f"{output.folder}/{output.name}")
            except Refused as refusal:
                if not (model.variant or model.spec.get("is_library")):
                    raise  # the lines of the user's own code say more
                raise MappingError(
                    f"{self._framework} cannot export {model.spec['model']}: "
                    f"{refusal.cause.removeprefix('ValueError: '):.400}",
                    "Pass --source-model FILE.py:FUNCTION with a model that can be traced, or "
                    "--inputs FILE.npz with other inputs.",
                ) from None
        texts = [f"Exported from {model.model} by {model.runner}.", _about(graph)]
        texts += [libraries.described()["graphs"]["about_decoders"]] if model.generates else []
        self.account.remarks += [Remark(Code.OUTPUT, text) for text in texts]

    def _example(self, model: Side, folder: str) -> Batch:
        """Load the model, and return inputs that it takes."""
        example = example_to_trace(model, self._models, folder)
        # The exporter takes a size of 1 for a fixed one.
        if self._models.inputs:
            return example
        return {name: array.repeat(1 + (len(array) == 1), 0) for name, array in example.items()}


def _about(graph: Json) -> str:
    """Return a sentence on a graph's inputs, whose free axes have names, and on its outputs."""
    inputs = (f"{name} [{', '.join(map(str, shape))}]" for name, shape in graph["inputs"].items())
    return f"It takes {', '.join(inputs)}, and gives {', '.join(graph['outputs'])}."
