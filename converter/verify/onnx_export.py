"""`--to onnx`: a graph needs the model's code, so torch exports it and onnxruntime judges it."""

from __future__ import annotations

import tempfile
import time
from typing import Any

from ..core.errors import MappingError, UsageError, listed
from ..core.options import Options
from ..core.stamps import present
from ..engine.conversion import check_equalities, plan_for
from ..engine.destination import Destination
from ..engine.opened import Opened, open_weights, reads_of
from ..engine.ownership import Rights
from ..engine.staging import staged
from ..engine.summary import Conversion, summarise
from ..mapping.plan import Plan
from ..mapping.subject import Target
from . import processes
from .checking import Level, check_options
from .forward import accepted_batches, check_forward, source_side
from .models import OnnxSide, Side
from .results import CannotRun, describe, finding, not_run, outcome


def _in_torch(source: Opened, options: Options) -> tuple[Plan, Side]:
    """The weights in a torch layout, and the torch model that takes them."""
    plan = plan_for(source, Target("torch"), options)
    is_torch = (plan.source_convention or "torch") == "torch"
    reference = options.target_model or (options.source_model if is_torch else None)
    if not reference and not plan.target:
        flag = "--source-model" if is_torch else "--target-model"
        raise UsageError(
            "ONNX holds a model's graph as well as its weights, and this model is not in the "
            "registry.",
            f"Pass {flag} FILE.py:FUNCTION, which builds it in torch.",
        )
    side = Side("target", plan, plan.target, reference, "torch", plan.tensors)
    if side.framework != "torch":
        raise CannotRun(
            f"No library that installs has {plan.target} in torch.",
            "Pass --target-model FILE.py:FUNCTION.",
        )
    return plan, side


def export(src: str, dst: str, options: Options, rights: Rights | None) -> Conversion:
    started = time.perf_counter()
    check_options(options)
    if options.dtype:
        raise UsageError("--to onnx exports float32.", "Leave out --dtype.")
    if options.like or options.with_optimizer:
        raise UsageError("--to onnx takes neither --like nor --with-optimizer.")
    destination, source = Destination(dst, options, rights), open_weights(src, options.select)
    source.checkpoint.reads.update(reads_of(options))
    sources = present(source.checkpoint.reads)
    destination.check(sources)
    plan, model = _in_torch(source, options)
    if not options.dry_run:
        check_equalities(plan, source.checkpoint.label)
        model.build("cpu")
        try:
            with tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
                batches, findings = accepted_batches(plan, model, options, folder)
                if findings:
                    raise MappingError(
                        f"The weights do not fit the model:\n{listed(map(describe, findings))}"
                    )
                with staged(
                    destination,
                    sources,
                    sum(t.nbytes for t in plan.tensors.values()),
                ) as output:
                    model.export(folder, batches[0], f"{output.folder}/{output.name}")
        finally:
            model.close()
        plan.notes.append(f"Exported from {model.model} by {model.runner}.")
    return summarise(source, plan, destination, options, [], time.perf_counter() - started)


def onnx_levels(source: Opened, dst: str, options: Options) -> tuple[Plan, dict[str, Level]]:
    plan = plan_for(source, Target("torch"), options)

    def weights(earlier: dict[str, Any]) -> dict[str, Any]:
        reason = "an exporter folds and renames weights, so none can be compared"
        if options.level == "weights":
            raise CannotRun(f"{dst}: {reason}.", "Use --level forward.")
        return not_run(reason)

    def load(earlier: dict[str, Any]) -> dict[str, Any]:
        try:
            judge = (
                "onnxruntime "
                f"{processes.runner('torch').ask('run_onnx', path=dst, device='cpu')['version']}"
            )
        except processes.Refused as refusal:
            return outcome([finding(dst, refusal.cause)], "onnxruntime refuses it")
        return outcome([], f"{judge} loads it", judge=judge)

    def forward(earlier: dict[str, Any]) -> dict[str, Any]:
        exported = _in_torch(source, options)[1] if options.target_model or plan.target else None
        if exported and options.target_model and not options.source_model:
            reference = exported
            reference.name = "source"
        else:
            reference = source_side(plan, options)
        return check_forward(
            plan, (reference, OnnxSide(plan, dst, exported or reference)), options, {}
        )

    return plan, {"weights": weights, "load": load, "forward": forward}
