"""An exported graph: the model that it is exported from, and the graph itself as a live model."""

import os
from collections.abc import Mapping
from typing import Any

from ..common.errors import MappingError, UsageError, listed
from ..common.lazy import Array
from ..common.names import is_library
from ..common.records import Json
from ..planning.plan import Plan
from ..registry import conventions
from ..registry.layouts import Variant
from ..registry.loaders import claimed_class
from .findings import CannotRun, Finding
from .input_batches import Batch
from .inputs import accepted_batches, at_the_real_size
from .live_model import Place, Side
from .request import ModelRequest
from .specs import named_spec


def with_claimed_class(plan: Plan, request: ModelRequest, framework: str) -> ModelRequest:
    """Where nothing else gives the model, take the class that the source's config names."""
    if plan.known or request.source_model or request.target_model:
        return request
    named = claimed_class(request.arguments.config)
    if _is_the_sources(plan, framework):
        return request._replace(source_model=named)
    return request._replace(target_model=named)


def _is_the_sources(plan: Plan, framework: str) -> bool:
    stored_by = plan.parity.source_convention or conventions.reference()
    return conventions.alike(stored_by, framework)


def exporting_side(plan: Plan, request: ModelRequest, framework: str) -> Side:
    """The model that takes the planned weights, in the framework that can export it."""
    is_the_sources = _is_the_sources(plan, framework)
    reference = request.target_model or (request.source_model if is_the_sources else None)
    if not reference and not plan.known:
        flag = "--source-model" if is_the_sources else "--target-model"
        raise UsageError(
            "ONNX holds a model's graph as well as its weights, and no config names a library's "
            "class for this model.",
            f"Pass {flag} FILE.py:FUNCTION, which builds it in {framework}.",
        )
    side = Side("target", plan, reference, framework, plan.tensors)
    if reference:
        arguments = request.arguments
        own = arguments.target if request.target_model else arguments.source
        side.spec.update(named_spec(reference, own, arguments))
        side.spec["may_lack_unused"] = is_library(reference)
    if side.framework != framework:
        layout = plan.known.target if plan.known else "it"
        raise CannotRun(
            f"No library that installs has {layout} in {framework}.",
            "Pass --target-model FILE.py:FUNCTION.",
        )
    return side


def example_to_trace(model: Side, request: ModelRequest, folder: str) -> Batch:
    """Load a built model, and return inputs that it takes."""
    batches, findings = accepted_batches(model.plan, model, request, folder)
    if findings:
        raise MappingError(f"The weights do not fit the model:\n{listed(map(str, findings))}")
    # The last batch has padding, without which a model may skip its mask.
    return at_the_real_size(batches[-1:], model, request, folder, None)[0]


class GraphSide(Side):
    """A graph, run by onnxruntime beside the framework that exports. Only its outputs show."""

    def __init__(self, plan: Plan, path: str, variant: Variant | None, framework: str) -> None:
        """`variant` is the layout of the model that was exported."""
        super().__init__("target", plan._replace(known=None), path, framework, {})
        self.variant, self._path = variant, os.path.abspath(path)

    def _build(self, place: Place) -> None:
        self._device, self.dtype = place.device, "float32"
        self.library = f"onnxruntime {self._ask_run()['version']}"
        self.model = f"the graph under {self.library}"

    @property
    def is_a_librarys(self) -> bool:
        return True  # it returns what the exported model does

    def load(self, folder: str, inputs: Mapping[str, Array]) -> list[Finding]:
        return []  # it holds its own weights

    def _ask_run(self, **request: Any) -> Json:
        return self.runner.ask("run_onnx", path=self._path, device=self._device, **request)
