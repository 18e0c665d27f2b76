"""The source's model for `--write-model`: found, loaded, traced, and run for the proof."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..codegen.input_checks import free_sizes, shapes_at
from ..codegen.table import Table
from ..common.errors import UsageError
from ..common.lazy import np
from ..frameworks.child.traces import Trace
from ..frameworks.processes import Refused
from ..live_models.graphs import example_to_trace
from ..live_models.input_batches import Batch
from ..live_models.live_model import Side, source_side
from ..live_models.request import ModelRequest
from ..live_models.trials import Trial
from ..planning.plan import Plan
from ..registry import conventions
from ..verification.written_model import fresh_trials


class Way(NamedTuple):
    """How a model is traced."""

    fixed: Sequence[str]  # the kinds of axis that keep the example's sizes
    keeps_attention: bool  # a library's plain attention is not used, since it may differ


class Traced(NamedTuple):
    """A trace, with the inputs that it was made with."""

    trace: Trace
    example: Batch
    narrowed: list[str]  # the axes at which the source takes other sizes, and the trace does not

    @property
    def sizes(self) -> dict[str, int]:
        """The example's free sizes."""
        shapes = dict(zip(self.trace.axes, (values.shape for values in self.example.values())))
        return {size: shapes[name][at] for size, (name, at) in free_sizes(self.trace.axes).items()}

    def shapes_at(self, sizes: Mapping[str, int]) -> Sequence[Sequence[int]] | None:
        """Return the inputs' shapes at other free sizes, if the trace holds there."""
        shapes = shapes_at(self.trace, sizes)
        return None if shapes is None else list(shapes.values())


class TracedSource:
    """`folder` takes its temporary files."""

    def __init__(self, plan: Plan, request: ModelRequest, folder: str) -> None:
        self.request, self._folder = request, folder
        self.side: Side = source_side(plan, request)
        self._is_changed = False  # tracing changes a model's settings, and some of its modules
        self.loaded = dict(plan.parity.source_values)
        if self.side.framework != conventions.convention(conventions.reference()).framework:
            raise UsageError(
                f"--write-model traces a model of {conventions.reference()}'s, and "
                f"{self.side.spec['model']} is one of {self.side.framework}'s.",
                "Pass --source-model FILE.py:FUNCTION, which builds it there.",
            )

    def example(self) -> Batch:
        """Build and load the model, and return inputs that it takes."""
        side, request, folder = self.side, self.request, self._folder
        side.build()
        example = example_to_trace(side, request, folder)
        if any(values.shape[:1] != (1,) for values in example.values()):
            return example
        doubled = {name: values.repeat(2, 0) for name, values in example.items()}
        try:  # the tracer takes a size of 1 for a fixed one
            side.run(folder, doubled, [])
        except Refused:
            return example
        return doubled

    def ways(self, example: Batch) -> list[Way]:
        """Return the ways in which the model may be traced, the best first."""
        has_pictures = any(values.ndim > 3 for values in example.values())
        has_choice = self.side.library.startswith("transformers")
        return [
            Way(fixed, keeps_attention)
            for fixed in ([], ["image"])[: 1 + has_pictures]
            for keeps_attention in (False, True)[: 1 + has_choice]
        ]

    def traced(self, example: Batch, table: Table, way: Way) -> Traced:
        """Trace the model. Raises Refused."""
        side, path = self._as_loaded(example), f"{self._folder}/trace.json"
        self._is_changed = True
        inputs = side.feed(self._folder, example)
        request = {"inputs": inputs, "rules": table.rules(), "path": path, **way._asdict()}
        reply = side.ask("trace_model", effort=4, **request)
        trace = Trace.load(path)
        narrowed = [
            word
            for shape, axes in zip(trace.axes.values(), reply["axes"])
            for axis, word in axes
            if isinstance(shape[axis], int)
        ]
        with np.load(inputs) as saved:
            return Traced(trace, dict(saved), list(dict.fromkeys(narrowed)))

    def _as_loaded(self, example: Batch) -> Side:
        if self._is_changed:
            self.side.build_again()
            self.side.load(self._folder, example)
            self._is_changed = False
        return self.side

    def trials(self, traced: Traced, layers: Sequence[str]) -> list[Trial]:
        """Run the model as its users have it."""
        side, folder = self._as_loaded(traced.example), self._folder
        sizes, seed = traced.sizes, self.request.seed
        return fresh_trials(side, traced.example, sizes, traced.shapes_at, layers, folder, seed)
