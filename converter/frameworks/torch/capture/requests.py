"""The runner's side of `--write-model`: trace a loaded model, with the axes free that can be."""

from __future__ import annotations

import logging
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from ...child.base import Framework, Model
from ...child.messages import Reply
from ...child.operator_rules import Rule
from ..free_axes import KINDS, Batch, at_other_sizes, axes_of, make_traceable
from .as_stored import as_stored
from .capturing import capture


def trace_model(
    runner: Framework,
    model: Model,
    inputs: str,
    rules: dict[str, list[Any]],
    fixed: list[str],
    keeps_attention: bool,
    path: str,
) -> Reply:
    """Write the trace to `path`. The kinds of axis in `fixed` keep the example's sizes.

    `inputs` then holds the arrays that were traced. For each, the reply lists the `axes` at which
    the model takes other sizes.
    """
    root = model.module
    example = dict(np.load(inputs))
    example = model.example.matched(example) if model.example else example

    def tensors(batch: Batch) -> dict[str, Any]:
        return {name: runner.tensor(values, model) for name, values in batch.items()}

    def run(given: dict[str, Any]) -> Any:
        arguments, keywords = runner.arranged(model, given)
        return root(*arguments, **keywords)

    def is_free(kind: str) -> bool:
        for batch in at_other_sizes(example, kind):
            with suppress(Exception), torch.no_grad():  # it may not take that size
                run(tensors(batch))
                return True
        return False

    free = [kind for kind in KINDS if kind not in fixed and is_free(kind)]
    axes = {
        name: {axis: word for axis, (kind, word) in axes_of(name, values).items() if kind in free}
        for name, values in example.items()
    }
    make_traceable(root, keeps_attention)
    stored = as_stored(model)
    table = {name: [Rule(*entry) for entry in entries] for name, entries in rules.items()}
    logging.getLogger("torch").setLevel(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        trace = capture(root, run, tensors(example), axes, stored, table)
    for name in model.spec["call"]:  # a layout's own further arguments
        trace.calls[0].arguments.pop(name, None)
    trace.save(path)
    np.savez(inputs, **example)
    return {"axes": [list(own.items()) for own in axes.values()]}
