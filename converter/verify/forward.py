"""The `forward` level: both models, strictly loaded, agree on the same inputs, layer by layer."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from ..core.checkpoint import Checkpoint
from ..core.errors import NotInstalledError
from ..core.options import Options
from ..core.tensor import Tensor
from ..core.text import plural
from ..mapping.plan import Plan
from . import inputs, processes
from .inputs import Batch
from .layerwise import Compared, Comparer, Tolerance
from .models import Run, Side
from .results import CannotRun, finding, outcome

# By the narrowest dtype that the target's weights were rounded to. See docs/verification.md.
_TOLERANCES = {"float16": 1e-2, "bfloat16": 8e-2, "float8_e4m3fn": 0.5, "float8_e5m2": 0.5}
_FLOAT32 = 1e-5


def source_side(plan: Plan, options: Options) -> Side:
    weights = {name: value.tensor for name, value in plan.source_values.items()}
    return Side(
        "source",
        plan,
        plan.source,
        options.source_model,
        plan.source_convention or "torch",
        weights,
    )


def target_side(
    plan: Plan,
    options: Options,
    actual: Mapping[str, Tensor],
    result: Checkpoint,
    config: dict[str, Any] | None,
) -> Side:
    """`config` is the one that the output carries, if it does."""
    if plan.no_parity and not options.target_model:
        raise CannotRun(plan.no_parity, "Pass your own with --target-model FILE.py:FUNCTION.")
    convention = result.convention or plan.convention or "torch"
    return Side("target", plan, plan.target, options.target_model, convention, actual, config)


def tolerance_for(plan: Plan, target: Side, options: Options) -> Tolerance:
    stored = {value.sources: value.tensor.dtype for value in plan.source_values.values()}
    default = _FLOAT32
    for name, tensor in target.weights.items():
        value = plan.outputs.get(name)
        if (
            value
            and value.sources
            and stored.get(value.sources, stored.get(value.sources[:1])) != tensor.dtype
        ):
            default = max(default, _TOLERANCES.get(tensor.dtype.name, _FLOAT32))
    rtol, atol = options.number("rtol"), options.number("atol")
    grows = default == _FLOAT32 and rtol is None and atol is None
    return Tolerance(default if rtol is None else rtol, default if atol is None else atol, grows)


def accepted_batches(
    plan: Plan, source: Side, options: Options, folder: str
) -> tuple[list[Batch], list[dict[str, str]]]:
    """Load the source's model, and find inputs that it takes."""
    refusal = None
    loaded = False
    for batches in inputs.candidates(plan, source, options):
        try:
            if not loaded and (findings := source.load(folder, batches[0])):
                return batches, findings
            loaded = True
            if not source.variant:
                source.run(folder, batches[0], [])
            return batches, []
        except processes.Refused as error:
            refusal = refusal or error
    if refusal and (source.variant or options.inputs or options.input_shape):
        raise refusal
    raise CannotRun(
        "No input that was tried suits the source's model"
        + (f" ({refusal.cause:.200})." if refusal else "."),
        "Pass --input-shape, or --inputs FILE.npz.",
    )


def check_forward(
    plan: Plan, sides: tuple[Side, Side], options: Options, causes: Mapping[str, str]
) -> dict[str, Any]:
    """`causes` holds what the weights level found wrong, by tensor."""
    source, target = sides
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        stack.callback(source.close)
        stack.callback(target.close)
        pool = ThreadPoolExecutor(1)
        stack.callback(pool.shutdown, wait=False)
        building = pool.submit(target.build, options.device)  # both frameworks start at once
        try:
            source.build(options.device)
        except Exception:
            building.exception()
            raise
        building.result()
        if options.device == "cuda" and not (source.runner.has_cuda or target.runner.has_cuda):
            raise no_gpu(f"{source.runner} and {target.runner}")
        batches, findings = accepted_batches(plan, source, options, folder)
        models = {
            side.name: {"model": side.model, "library": side.library, "framework": str(side.runner)}
            for side in sides
        }
        if findings := findings or target.load(folder, batches[0]):
            return outcome(findings, "the weights do not load strictly", **models, layers=[])
        return _Check(plan, sides, options, folder, causes).run(batches, models)


def no_gpu(frameworks: str) -> NotInstalledError:
    return NotInstalledError(
        f"--device cuda: no CUDA GPU is available to {frameworks}.",
        "Use --device auto, or a machine with a GPU and a CUDA build of the framework.",
    )


class _Check:
    def __init__(
        self,
        plan: Plan,
        sides: tuple[Side, Side],
        options: Options,
        folder: str,
        causes: Mapping[str, str],
    ) -> None:
        self._plan, self._folder, self._causes = plan, folder, causes
        self._source, self._target = sides
        moves_channels = (
            self._source.convention.channels_last != self._target.convention.channels_last
        )
        self._comparer = Comparer(plan, tolerance_for(plan, self._target, options), moves_channels)

    def _both(self, batch: Batch, keep_inputs: bool = False) -> tuple[Run, Run]:
        pairs = self._plan.layers
        return (
            self._source.run(
                self._folder, batch, [pair.source.module for pair in pairs], keep_inputs
            ),
            self._target.run(
                self._folder, batch, [pair.target.module for pair in pairs], keep_inputs
            ),
        )

    def run(self, batches: list[Batch], models: dict[str, dict[str, str]]) -> dict[str, Any]:
        worst: dict[tuple[str, str], Compared] = {}
        findings, first = [], None
        for batch in batches:
            runs = self._both(batch)
            mask = batch["attention_mask"].astype(bool) if "attention_mask" in batch else None
            compared = self._comparer.compare(
                *runs, mask, not (self._source.variant or self._target.variant)
            )
            for layer in compared:
                key = (layer.name, layer.pair.target.module if layer.pair else "")
                if key not in worst or (layer.diverges, layer.gap.excess) > (
                    worst[key].diverges,
                    worst[key].gap.excess,
                ):
                    worst[key] = layer
            if first := next((layer for layer in compared if layer.diverges), None):
                findings.append(
                    self._explain(first, compared[: compared.index(first)], batch, mask)
                )
                break
        count = sum(layer.pair is not None for layer in worst.values())
        if not findings and not count and self._target.weights:
            findings.append(
                finding(
                    "(all)",
                    "no layer was compared: the models' modules are not named as their tensors are",
                )
            )
        for described, run in zip(models.values(), runs):
            described["device"] = run.device
        layers = [
            {
                "layer": name,
                "target": target,
                "error": layer.gap.error,
                "absolute_error": layer.gap.absolute,
                "tolerance": layer.allowed * self._comparer.tolerance.atol,
                "ok": not layer.diverges,
            }
            for (name, target), layer in worst.items()
        ]
        largest = max(layer.gap.error for layer in worst.values())
        on = " and ".join(
            f"{m['model']} ({m['framework']}, {m['device']})" for m in models.values()
        )
        agree = f"agree at {plural(count, 'layer')} and the output, over {len(batches)} batch(es)"
        return outcome(
            findings,
            f"{on} {'differ' if findings else agree}; largest error {largest:.1e}",
            **models,
            tolerance=self._comparer.tolerance._asdict(),
            max_error=largest,
            compared_layers=count,
            unseen_layers=[
                p.source.module
                for p in self._plan.layers
                if (p.source.module, p.target.module) not in worst
            ],
            first_divergence=first
            and {
                "layer": first.name,
                "tensors": list(first.pair.tensors if first.pair else ()),
                "cause": findings[0]["cause"],
            },
            layers=layers,
        )

    def _explain(
        self, first: Compared, before: list[Compared], batch: Batch, mask: Any
    ) -> dict[str, str]:
        tensors = first.pair.tensors if first.pair else ()
        # A layer that cannot be hooked shows its fault at the next one that can.
        wrong = [name for name in tensors if name in self._causes] or list(self._causes)[:1]
        if wrong:
            cause = f"{wrong[0]}: {self._causes[wrong[0]]}"
        else:
            cause = self._comparer.cause(
                first, before, self._both(batch, keep_inputs=True), self._target.weights, mask
            )
        size = first.gap.problem or f"by {first.gap.error:.2e} of its largest value"
        fed = f"; fed by {', '.join(tensors)}" if tensors else ""
        there = (
            f" ({first.pair.target.module} in the target)"
            if first.pair and first.pair.target.module != first.name
            else ""
        )
        return finding(first.name + there, f"the first layer that diverges: {size}{fed}", cause)
