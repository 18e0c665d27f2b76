"""Runs a loaded model on one batch, and saves what its layers give."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import numpy as np

from .arrays import Array, thinned
from .base import Framework, Record
from .layer_settings import epsilon_of
from .messages import Reply
from .routing import Routing


class Running:
    """The request."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework

    def run(
        self,
        side: str,
        inputs: str,
        result: str,
        layers: dict[str, str],
        keep_inputs: bool,
        thinning: tuple[int, int],
    ) -> Reply:
        """Save the model's outputs, and each named layer's, in the order that they were made."""
        framework = self._framework
        model = framework.models[side]
        framework.use_device(model.device)
        framework.stand_ins.clear()
        arrays: dict[str, Array] = {}
        calls: list[str] = []
        epsilons, classes = {}, {}

        def recorder(name: str) -> Record:
            def record(first_input: Any, output: Any) -> None:
                kept = {"layer": output, "input": first_input} if keep_inputs else {"layer": output}
                for prefix, value in kept.items():
                    if found := framework.top_tensors(value):
                        arrays[f"{prefix} {len(calls)}"] = framework.values(
                            thinned(found[0], *thinning)
                        )
                calls.append(name)

            return record

        with ExitStack() as stack:
            routing = Routing(framework, model.module, stack)
            for name, spelled in layers.items():
                layer = framework.layer(model, name)
                if (
                    layer := framework.layer(model, spelled) if layer is None else layer
                ) is not None:
                    stack.callback(framework.hook(layer, recorder(name)))
                    epsilons[name], classes[name] = epsilon_of(layer), type(layer).__name__
            outputs = framework.outputs(
                framework.call(model, *framework.arguments(model, dict(np.load(inputs))))
            )
        for at, output in enumerate(outputs.values()):
            arrays[f"output {at}"] = framework.values(thinned(output, *thinning))
        np.savez(result, **arrays)
        return {
            "calls": calls,
            "outputs": list(outputs),
            "epsilons": epsilons,
            "classes": classes,
            "stand_ins": sorted(framework.stand_ins),
            "device": framework.device_of(
                model, next(filter(framework.is_tensor, outputs.values()), None)
            ),
            **routing.report(),
        }
