"""The `forward` level: both models, strictly loaded, agree on the same inputs, layer by layer."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from ..common.errors import NotInstalledError
from ..common.lazy import tempfile
from ..common.records import Json
from ..common.text import plural
from ..frameworks import processes
from ..frameworks.environments import FRAMEWORKS
from ..live_models.batches import Batch
from ..live_models.findings import Finding
from ..live_models.inputs import accepted_batches
from ..live_models.layer_comparison import Compared, Comparer, Tolerance
from ..live_models.live_model import Run, Side, build_both
from ..live_models.request import ModelRequest
from ..planning.plan import Plan
from .diagnosis import Diagnosis
from .results import Outcome

# By the narrowest dtype that the target's weights were rounded to. See docs/verification.md.
_TOLERANCES = {"float16": 1e-2, "bfloat16": 8e-2, "float8_e4m3fn": 0.5, "float8_e5m2": 0.5}
_FLOAT32 = 1e-5


def tolerance_for(plan: Plan, target: Side, request: ModelRequest) -> Tolerance:
    """The user's, or one that allows for the narrowest cast."""
    stored = {value.sources: value.tensor.dtype for value in plan.parity.source_values.values()}
    default = _FLOAT32
    for name, tensor in target.weights.items():
        value = plan.outputs.get(name)
        if (
            value
            and value.sources
            and stored.get(value.sources, stored.get(value.sources[:1])) != tensor.dtype
        ):
            default = max(default, _TOLERANCES.get(tensor.dtype.name, _FLOAT32))
    rtol, atol = request.rtol, request.atol
    grows = default == _FLOAT32 and rtol is None and atol is None
    return Tolerance(default if rtol is None else rtol, default if atol is None else atol, grows)


def check_forward(
    plan: Plan, sides: tuple[Side, Side], request: ModelRequest, causes: Mapping[str, str]
) -> Outcome:
    """`causes` holds what the weights level found wrong, by tensor."""
    source, target = sides
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        stack.callback(source.close)
        stack.callback(target.close)
        build_both(source, target, request.device)
        if request.device == "cuda" and not (source.runner.has_cuda or target.runner.has_cuda):
            raise no_gpu(f"{source.runner} and {target.runner}")
        batches, findings = accepted_batches(plan, source, request, folder, target)
        models: dict[str, dict[str, str]] = {
            side.name: {"model": side.model, "library": side.library, "framework": str(side.runner)}
            for side in sides
        }
        if findings := findings or target.load(folder, batches[0]):
            return Outcome("the weights do not load strictly", findings, {**models, "layers": []})
        return _Check(plan, sides, request, folder, causes).run(batches, models)


def no_gpu(frameworks: str) -> NotInstalledError:
    """The error for --device cuda where these frameworks see none."""
    return NotInstalledError(
        f"--device cuda: no CUDA GPU is available to {frameworks}.",
        "Use --device auto, or a machine with a GPU and a CUDA build of the framework.",
    )


class _Check:
    """Runs two loaded models on the same batches."""

    def __init__(
        self,
        plan: Plan,
        sides: tuple[Side, Side],
        request: ModelRequest,
        folder: str,
        causes: Mapping[str, str],
    ) -> None:
        self._plan, self._folder, self._causes = plan, folder, causes
        self._source, self._target = sides
        moves_channels = (
            self._source.convention.channels_last != self._target.convention.channels_last
        )
        self._comparer = Comparer(plan, tolerance_for(plan, self._target, request), moves_channels)

    def _both(self, batch: Batch, keep_inputs: bool = False) -> tuple[Run, Run]:
        pairs = self._plan.parity.layers
        return (
            self._source.run(
                self._folder, batch, [pair.source.module for pair in pairs], keep_inputs
            ),
            self._target.run(
                self._folder, batch, [pair.target.module for pair in pairs], keep_inputs
            ),
        )

    def run(self, batches: list[Batch], models: dict[str, dict[str, str]]) -> Outcome:
        """Stops at the first batch on which a layer diverges. `models` describes both sides."""
        worst: dict[tuple[str, str], Compared] = {}  # by the layer's names in the two models
        findings, first = [], None
        are_own_models = not (self._source.variant or self._target.variant)
        for batch in batches:
            runs = self._both(batch)
            mask = batch["attention_mask"].astype(bool) if "attention_mask" in batch else None
            compared = self._comparer.compare(*runs, mask, outputs_must_pair=are_own_models)
            for layer in compared:
                key = layer.name, layer.pair.target.module if layer.pair else ""
                worst[key] = max(worst.get(key, layer), layer, key=_badness)
            if first := next((layer for layer in compared if layer.diverges), None):
                before = compared[: compared.index(first)]
                findings.append(self._explain(first, before, batch, mask))
                break
        count = sum(layer.pair is not None for layer in worst.values())
        # Links are tried value by value, and need not lead to any layer that can be compared.
        if not findings and not count and self._target.weights and self._plan.method != "flow":
            problem = (
                "no layer was compared: the models' modules are not named as their tensors are"
            )
            findings.append(Finding("(all)", problem))
        for described, run in zip(models.values(), runs):
            described["device"] = run.device
        details: Json = {**models, **self._details(worst, count), "first_divergence": None}
        if first:
            tensors = list(first.pair.tensors) if first.pair else []
            cause = findings[0].cause
            details["first_divergence"] = {"layer": first.name, "tensors": tensors, "cause": cause}
        both = " and ".join(
            f"{m['model']} ({m['framework']}, {m['device']})" for m in models.values()
        )
        agree = f"agree at {plural(count, 'layer')} and the output, over {len(batches)} batch(es)"
        largest = f"largest error {details['max_error']:.1e}"
        return Outcome(f"{both} {'differ' if findings else agree}; {largest}", findings, details)

    def _details(self, worst: dict[tuple[str, str], Compared], count: int) -> Json:
        """The report's figures for each layer."""
        tolerance = self._comparer.tolerance
        layers = [
            {
                "layer": name,
                "target": target,
                "error": layer.gap.error,
                "absolute_error": layer.gap.absolute,
                "tolerance": layer.allowed * tolerance.atol,
                "ok": not layer.diverges,
            }
            for (name, target), layer in worst.items()
        ]
        pairs = [(pair.source.module, pair.target.module) for pair in self._plan.parity.layers]
        return {
            "tolerance": tolerance._asdict(),
            "max_error": max(layer.gap.error for layer in worst.values()),
            "compared_layers": count,
            "unseen_layers": [pair[0] for pair in pairs if pair not in worst],
            "layers": layers,
        }

    def _explain(self, first: Compared, before: list[Compared], batch: Batch, mask: Any) -> Finding:
        """The finding for the first layer that diverges, with its likely cause."""
        tensors = first.pair.tensors if first.pair else ()
        # A layer that cannot be hooked shows its fault at the next one that can.
        wrong = [name for name in tensors if name in self._causes] or list(self._causes)[:1]
        if wrong:
            cause = f"{wrong[0]}: {self._causes[wrong[0]]}"
        else:
            cause = Diagnosis(self._plan, self._comparer).cause(
                first, before, self._both(batch, keep_inputs=True), self._target.weights, mask
            )
        size = first.gap.problem or f"by {first.gap.error:.2e} of its largest value"
        fed = f"; fed by {', '.join(tensors)}" if tensors else ""
        there = (
            f" ({first.pair.target.module} in the target)"
            if first.pair and first.pair.target.module != first.name
            else ""
        )
        return Finding(first.name + there, f"the first layer that diverges: {size}{fed}", cause)


def _badness(layer: Compared) -> tuple[bool, float]:
    return layer.diverges, layer.gap.excess


def require_a_gpu() -> None:
    """`--device cuda` must not pass on a machine with none, even where no model was run."""
    for framework in FRAMEWORKS:
        with suppress(NotInstalledError):
            if processes.runner(framework).has_cuda:
                return
    raise no_gpu("any installed framework")
