"""`convert`: open, plan, write, and perhaps verify."""

from __future__ import annotations

import shlex
import time
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from ..common.errors import MappingError, ParityError, UsageError
from ..common.lazy import on_first_use, optional
from ..common.names import is_url
from ..common.remarks import Code, Remark, decide, limited_check
from ..common.report import Report
from ..common.stamps import present
from ..options import Options
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..reports.conversion import summarise
from ..storage.streaming import Progress
from ..tensors.files import files_held_open
from ..writing.destination import Destination
from ..writing.jobs import Job, WeightsJob
from ..writing.ownership import Rights
from ..writing.side_files import is_adapter
from .idle_options import idle_acceptances, idle_options
from .prepare import (
    Settled,
    has_both_models,
    learns,
    naming_an_invalid_config,
    open_inputs,
    plan_for,
    settled,
)
from .requests import optimizer_request, output_request

if TYPE_CHECKING:
    from ..writing import graph_export, uploading
    from . import check_requests, failed_check, learning, references, saved_plans, verify
else:  # most conversions need none of these, and they are slow to load
    graph_export = on_first_use("converter.writing.graph_export")
    uploading = on_first_use("converter.writing.uploading")
    check_requests = on_first_use("converter.commands.check_requests")
    failed_check = on_first_use("converter.commands.failed_check")
    learning = on_first_use("converter.commands.learning")
    references = on_first_use("converter.commands.references")
    saved_plans = on_first_use("converter.commands.saved_plans")
    verify = on_first_use("converter.commands.verify")

_NOT_FOR_VERIFY = (
    "to", "force", "dry_run", "fsync", "max_shard_size", "with_optimizer", "optimizer", "verify",
    "level", "save_plan", "accept", "source_model", "target_model",
)  # fmt: skip


def convert(
    src: str,
    dst: str,
    options: Options,
    progress: Progress | None = None,
    rights: Rights | None = None,
    lists_tensors: bool = True,
) -> Report:
    """`rights` are a batch's, which knows what it wrote there before.

    A caller that shows only the report's text can spare it the list of tensors.
    """
    given, rights = settled(options, dst), rights or Rights(options.force)
    with ExitStack() as stack:
        locally = partial(_convert, src, given, progress, lists_tensors, stack)
        if is_url(dst):
            return uploading.convert_to_url(dst, output_request(given.options), rights, locally)
        return locally(dst, rights)


@files_held_open()
def _convert(
    src: str,
    given: Settled,
    progress: Progress | None,
    lists_tensors: bool,
    stack: ExitStack,
    dst: str,
    rights: Rights,
) -> Report:
    """One conversion to a local path. `stack` keeps the files that running the models makes."""
    started, options = time.perf_counter(), given.options
    wants_check = options.asks_for_a_check
    if wants_check or has_both_models(options):
        check_requests.check_request(options)  # a typing mistake need not wait for the end
    if options.reference is not None:
        references.opened(options)
    destination = Destination(dst, output_request(options), rights)
    if wants_check and (needed := destination.format.read_with):
        optional(
            needed[0], f"Checking an output in the format {destination.format.name}", needed[1]
        )
    is_export = destination.format.exported_by is not None
    if is_export:
        _refuse_for_a_graph(options)
    inputs = open_inputs(src, options)
    checkpoint = inputs.source.checkpoint
    if is_adapter(checkpoint):
        destination.name_as_adapter()
    elif "_class_name" in checkpoint.config:
        destination.name_for_diffusers()
    destination.check(present(checkpoint.reads))
    decide(_as_asked(inputs.source.remarks(), options), options.accept)  # before any question

    runs_models = is_export or (has_both_models(options) and not options.plan)
    if learns(options) and not is_export:
        try:
            plan, inputs, _ = learning.proved_plan(inputs, destination.target, options, stack)
        except MappingError as difference:
            if wants_check and not (options.like or options.dry_run):
                failed_check.raise_as_failed_check(difference, src, inputs, destination, options)
            raise
    else:
        plan = plan_for(inputs, destination.target, given)
        if runs_models and not (is_export or wants_check):
            plan = learning.proved(learning.Planned(plan, inputs), options)
    saver = None
    if options.save_plan is not None:
        saver = saved_plans.PlanSaver(options.save_plan, plan, inputs, destination, options)
    job = _job(plan, inputs, destination, options)
    with naming_an_invalid_config(checkpoint):
        job.lay_out()
    _decided(job, options)
    if options.dry_run:
        job.rehearse()
    else:
        job.write(progress)

    seconds, remarks = time.perf_counter() - started, _decided(job, options)
    runs_forward = wants_check and options.level in (None, "forward")
    remarks += idle_options(options, runs_forward or (runs_models and not is_export), runs_models)
    remarks += [*idle_acceptances(options, remarks), *how_to_prove(plan, src, dst, options)]
    report = summarise(job, inputs.source, remarks, options.dry_run, seconds, lists_tensors)
    if saver:
        report["plan"] = options.save_plan
        report.writes = report.writes | saver.write()
    if wants_check and not options.dry_run:
        report["verification"] = verify.verify_conversion(plan, src, inputs.source, dst, options)
        report["ok"] = report["verification"]["ok"]
        forward = report["verification"]["levels"]["forward"]
        report.add_remarks(limited_check(forward.get("remarks", ())))
        if not report:
            raise ParityError(str(report), report=report)
    return report


def _decided(job: Job, options: Options) -> list[Remark]:
    """Return all of a job's remarks so far. Raises if one stops the conversion."""
    return decide(_as_asked(job.remarks(options.expect_commit), options), options.accept)


def _as_asked(remarks: list[Remark], options: Options) -> list[Remark]:
    """Return the remarks, given that `--mapping none` asks for a part of a model as it is."""
    if options.mapping != "none" or options.like:
        return remarks
    return [
        remark._replace(lowered_to="warning") if remark.code is Code.PARTIAL_MODEL else remark
        for remark in remarks
    ]


def how_to_prove(plan: Plan, src: str, dst: str, options: Options) -> list[Remark]:
    """For pairs that were inferred from a template: the command that runs both models."""
    if plan.method != "template" or has_both_models(options):
        return []
    words = ["weightferry", "verify", src, dst, *_typed(options)]
    models = "--source-model FILE.py:FUNCTION --target-model FILE.py:FUNCTION"
    text = f"Files cannot show what a model's code does. To prove it: {shlex.join(words)} {models}"
    return [Remark(Code.PROOF, text)]


def _typed(options: Options) -> list[str]:
    """The flags that `verify` needs to plan alike."""
    words: list[str] = []
    for name, value in options.changes().items():
        if name not in _NOT_FOR_VERIFY:
            flag = f"--{name.replace('_', '-')}"
            for own in value if isinstance(value, tuple) else [value]:
                words += [flag] if own is True else [flag, own]
    return words


def _refuse_for_a_graph(options: Options) -> None:
    if options.dtype:
        raise UsageError("--to onnx exports float32.", "Leave out --dtype.")
    if options.like or options.with_optimizer:
        raise UsageError("--to onnx takes neither --like nor --with-optimizer.")


def _job(plan: Plan, inputs: Inputs, destination: Destination, options: Options) -> Job:
    if destination.format.exported_by:
        models = check_requests.model_request(options, inputs.source.checkpoint)
        return graph_export.GraphJob(plan, inputs, destination, models)
    return WeightsJob(plan, inputs, destination, optimizer_request(options))
