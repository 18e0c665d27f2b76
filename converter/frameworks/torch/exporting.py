"""Exports a model to ONNX, with each axis free at which the graph then computes as the model does.

The exporter follows one path through the model's code, and drops its conditions on sizes. So a
graph can take a size and be wrong at it, and each is run at other sizes before it is kept.
"""

from __future__ import annotations

import importlib
import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from ..child.base import Array, Framework, Model
from ..child.messages import OutputPath, Reply
from .free_axes import KINDS, Batch, at_other_sizes, axes_of, make_traceable

_TOLERANCE = 2e-3  # of an output's largest value; a wrong path is off by far more


class Exporter:
    """Exports one loaded model. `names` are what the graph calls the entries of `example`."""

    def __init__(self, runner: Framework, model: Model, example: Batch, names: list[str]) -> None:
        self._runner, self._model, self._example = runner, model, example
        main = getattr(model.module, "main_input_name", None)
        self._names = [main] if main and len(names) == 1 else names
        self._call = runner.arguments(model, example)
        make_traceable(model.module)

    def export(self, path: str) -> Reply:
        """Try with all axes free, then with fewer. Raises the first error if no graph serves."""
        free = [kind for kind in KINDS if any(True for _ in self._other_runs(kind))]
        errors: list[Exception] = []
        while True:
            try:
                self._write(path, free)
                session = importlib.import_module("onnxruntime").InferenceSession(
                    path, providers=["CPUExecutionProvider"]
                )
                if not self._agrees(session, self._example, self._expected(self._example)):
                    raise ValueError("its graph gives other outputs than the model")
                wrong = [kind for kind in free if not self._holds_for(session, kind)]
            except Exception as error:
                errors.append(error)
                if not free:
                    raise _first_cause(errors[0]) from None
                wrong = free[-1:]
            if not wrong:
                return {
                    "inputs": {entry.name: entry.shape for entry in session.get_inputs()},
                    "outputs": [entry.name for entry in session.get_outputs()],
                }
            free.remove(wrong[-1])

    def _outputs(self, tensors: tuple[Any, ...]) -> dict[OutputPath, Any]:
        arguments, keywords = self._call
        named = {**keywords, **({} if arguments else dict(zip(self._example, tensors)))}
        return self._runner.outputs(self._model.module(*(tensors if arguments else ()), **named))

    def _write(self, path: str, free: list[str]) -> None:
        outputs_of, module = self._outputs, self._model.module

        class Flat(torch.nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                self.model = module

            def forward(self, *tensors: Any) -> Any:
                return tuple(map(torch.as_tensor, outputs_of(tensors).values()))

        tensors = self._tensors(self._example)
        axes = [
            {axis: word for axis, (kind, word) in axes_of(name, values).items() if kind in free}
            for name, values in self._example.items()
        ]
        with torch.no_grad():
            paths = list(outputs_of(tensors))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                Flat().eval(),
                tensors,
                input_names=self._names,
                output_names=[self._output_name(output, len(paths)) for output in paths],
                dynamic_shapes=(tuple(dict.fromkeys(own, torch.export.Dim.AUTO) for own in axes),),
                dynamo=True,
                verbose=False,
            )
        _name_axes(program, axes)
        with suppress(FileNotFoundError):
            os.remove(f"{path}.data")  # an earlier attempt's
        program.save(path)

    def _output_name(self, path: OutputPath, count: int) -> str:
        name = ".".join(map(str, path))
        if isinstance(path[0], int):
            return "output" if count == 1 else f"output_{name}"
        return f"output_{name}" if name in self._names else name

    def _tensors(self, batch: Batch) -> tuple[Any, ...]:
        return tuple(self._runner.tensor(values, self._model) for values in batch.values())

    def _holds_for(self, session: Any, kind: str) -> bool:
        """Return whether the graph is right at the other sizes that the model takes."""
        declared = {entry.name: entry.shape for entry in session.get_inputs()}
        for batch, wanted in self._other_runs(kind):
            sizes = (
                pair
                for name, values in zip(self._names, batch.values())
                for pair in zip(declared.get(name, ()), values.shape)
            )
            if any(isinstance(fixed, int) and fixed != size for fixed, size in sizes):
                continue  # the exporter has fixed that axis
            try:
                if not self._agrees(session, batch, wanted):
                    return False
            except Exception:
                return False
        return True

    def _other_runs(self, kind: str) -> Iterator[tuple[Batch, list[Array]]]:
        """Yield the example with one kind of axis at other sizes, and what the model gives."""
        for batch in at_other_sizes(self._example, kind):
            try:
                wanted = self._expected(batch)
            except Exception:  # it does not take that size
                continue
            if wanted:
                yield batch, wanted

    def _expected(self, batch: Batch) -> list[Array]:
        with torch.no_grad():
            outputs = self._outputs(self._tensors(batch))
        return [self._runner.values(output) for output in outputs.values()]

    def _agrees(self, session: Any, batch: Batch, wanted: list[Array]) -> bool:
        named = dict(zip(self._names, batch.values()))
        got = session.run(None, {entry.name: named[entry.name] for entry in session.get_inputs()})
        for have, want in zip(got, wanted):
            margin = _TOLERANCE * np.abs(want[np.isfinite(want)].astype("f8")).max(initial=1e-6)
            if have.shape != want.shape or not np.allclose(have, want, 0, margin, equal_nan=True):
                return False
        return True


def _name_axes(program: Any, axes: list[dict[int, str]]) -> None:
    """The exporter numbers its free axes, as in `s77`."""
    words = {
        entry.shape[axis].value: word
        for entry, own in zip(program.model.graph.inputs, axes)
        for axis, word in own.items()
        if str(getattr(entry.shape[axis], "value", "")).isidentifier()
    }
    program.rename_axes(words)


def _first_cause(error: BaseException) -> Exception:
    """The exporter wraps an error in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    return ValueError(next(iter(str(error).strip().splitlines()), type(error).__name__)[:300])
