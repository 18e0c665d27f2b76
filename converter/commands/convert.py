"""`convert`: open, plan, write, and perhaps verify."""

import shlex
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ..checkpoint.pipelines import find_pipeline, is_local_pipeline
from ..common.errors import MappingError, SourceError, UsageError
from ..common.names import as_hub_url, is_url
from ..common.remarks import Code, Remark, decide
from ..common.report import Report
from ..common.stamps import present
from ..options import Options
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..reports.conversion import summarise
from ..storage.streaming import Progress
from ..writing.destination import Destination, OutputRequest, names_a_folder
from ..writing.jobs import WeightsJob, WriteJob
from ..writing.ownership import Rights
from ..writing.side_files import is_adapter
from .idle_options import idle_acceptances, idle_options
from .library_choice import library_for
from .prepare import (
    Settled,
    has_both_models,
    naming_an_invalid_config,
    open_inputs,
    plan_for,
    settled,
)
from .requests import carries_optimizer, optimizer_request, output_request
from .typed_flags import typed_flags

_OWN_WEIGHTS = "For your own model, write a .weights.h5, and call load_weights on it."


def convert(
    src: str,
    dst: str,
    options: Options,
    progress: Progress | None = None,
    rights: Rights | None = None,
) -> Report:
    """Convert `src` into `dst`. `rights` are a batch's, which knows what it wrote there before."""
    if options.stream and not as_hub_url(src).startswith("hf://"):  # a batch may mix the two
        report = convert(src, dst, replace(options, stream=False), progress, rights)
        text = "--stream has no effect: the source is not on the hub."
        report.add_remarks([Remark(Code.IDLE_FLAG, text, ["--stream"])])
        return report
    given = settled(options, dst)
    if options.stream:
        _refuse_for_a_stream(given.options)
    request = output_request(given.options)._replace(sweeps=rights is None)
    rights = rights or Rights(options.force)
    with ExitStack() as stack:
        locally = partial(_convert_any, src, given, request, progress, stack)
        if is_url(dst):
            from ..writing.uploading import convert_to_url

            return convert_to_url(dst, request, rights, locally)
        return locally(dst, rights)


def _convert_any(
    src: str,
    given: Settled,
    request: OutputRequest,
    progress: Progress | None,
    stack: ExitStack,
    dst: str,
    rights: Rights,
) -> Report:
    """Convert a model, or all the models of a pipeline into a folder."""

    def whole_pipeline() -> Report | None:
        if given.options.select or not (pipeline := find_pipeline(src)):
            return None
        from .pipelines import convert_pipeline

        return convert_pipeline(pipeline, dst, given.options, rights, progress)

    if (
        names_a_folder(dst, request)
        and is_local_pipeline(src)
        and (report := whole_pipeline()) is not None
    ):
        return report
    try:
        return _convert(src, given, request, progress, stack, dst, rights)
    except (SourceError, UsageError):
        # Looking into a URL or an archive takes time, so that waits until it holds no one model.
        if (report := whole_pipeline()) is not None:
            return report
        raise


def _convert(
    src: str,
    given: Settled,
    request: OutputRequest,
    progress: Progress | None,
    stack: ExitStack,
    dst: str,
    rights: Rights,
) -> Report:
    """Convert to a local path. `stack` keeps the files that running the models makes."""
    started, options = time.perf_counter(), given.options
    wants_check = options.asks_for_a_check
    destination = Destination(dst, request, rights)
    if options.write_model:
        from .write_model import convert_with_model

        return convert_with_model(src, options, destination, progress, stack)
    if wants_check or has_both_models(options):  # these modules are slow to load
        from . import checked_conversion

        checked_conversion.check_options(options, destination)
    is_export = destination.format.exported_by is not None
    if is_export:
        _refuse_for_a_graph(options)
    if is_packaged := bool(destination.format.packaged_from):
        _refuse_for_a_package(options, destination)
    if options.stream and (is_export or is_packaged):
        raise UsageError(
            f"--stream cannot write {dst}, for which a framework must load the whole model.",
            "Leave it out, or pick a format that holds only weights.",
        )
    inputs = open_inputs(src, options)
    checkpoint = inputs.source.checkpoint
    if to := library_for(inputs, destination, request, options):
        options = replace(options, to=to)
        given = given._replace(options=options)
        destination = Destination(dst, request._replace(to=to), rights)
    if is_adapter(checkpoint):
        destination.name_as_adapter()
    elif "_class_name" in checkpoint.config:
        destination.name_for_diffusers()
    destination.check(present(checkpoint.reads))
    decide(_as_asked(inputs.source.remarks(), options), options.accept)  # before any question
    runs_both = has_both_models(options) and not options.plan and not is_export
    if runs_both:
        plan, inputs = checked_conversion.proved_plan(src, inputs, destination, given, stack)
    else:
        try:
            plan = plan_for(inputs, destination.target, given)
        except MappingError as error:
            error.remedy += f"\n{_OWN_WEIGHTS}" * is_packaged
            raise
    saver = None
    if options.save_plan is not None:
        from .saved_plans import PlanSaver

        saver = PlanSaver(options.save_plan, plan, inputs, destination, options)
    job = job_for(plan, inputs, destination, options, stack)
    with naming_an_invalid_config(checkpoint):
        job.lay_out()
    _decided(job, options)
    if options.dry_run:
        job.rehearse()
    else:
        job.write(progress)
    seconds, remarks = time.perf_counter() - started, _decided(job, options)
    runs_forward = runs_both or (wants_check and options.level not in ("weights", "load"))
    remarks += idle_options(options, runs_forward, runs_models=runs_both or is_export)
    remarks += [*idle_acceptances(options, remarks), *how_to_prove(plan, src, dst, options)]
    report = summarise(job, inputs.source, remarks, options.dry_run, seconds)
    if saver:
        report["plan"] = options.save_plan
        report.writes = report.writes | saver.write()
    if wants_check and not options.dry_run:
        checked_conversion.add_check(
            report, plan, src, inputs.source, job.checked_at or dst, options
        )
    return report


def _decided(job: WriteJob, options: Options) -> list[Remark]:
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
    """Return a remark with the `verify` command that would prove an inferred port."""
    if not plan.traits.is_inferred or has_both_models(options):
        return []
    words = ["weightferry", "verify", src, dst, *typed_flags(options)]
    models = "--source-model FILE.py:FUNCTION --target-model FILE.py:FUNCTION"
    text = f"Files cannot show what a model's code does. To prove it: {shlex.join(words)} {models}"
    return [Remark(Code.PROOF, text)]


def _refuse_for_a_stream(options: Options) -> None:
    if options.asks_for_a_check or options.write_model or has_both_models(options):
        raise UsageError(
            "--stream keeps none of the source, which a check or a run of its model would need.",
            "Leave out one of the two. `verify --reference` checks an output without its source.",
        )


def _refuse_for_a_graph(options: Options) -> None:
    if options.dtype:
        raise UsageError("--to onnx exports float32.", "Leave out --dtype.")
    if options.like or options.with_optimizer:
        raise UsageError("--to onnx takes neither --like nor --with-optimizer.")


def _refuse_for_a_package(options: Options, destination: Destination) -> None:
    if options.like or options.target_model or carries_optimizer(options):
        raise UsageError(
            f"{destination.path}: it would hold a model's code as well as its weights, which only "
            "a library's model can give.",
            _OWN_WEIGHTS,
        )


def job_for(
    plan: Plan, inputs: Inputs, destination: Destination, options: Options, stack: ExitStack
) -> WriteJob:
    """Return the job that writes a plan. `stack` keeps the files that it needs on the way."""
    if destination.format.packaged_from:
        from ..writing.packaging import PackageJob

        return PackageJob(plan, inputs, destination, stack)
    if destination.format.exported_by:
        from ..writing.graph_export import GraphJob
        from .check_requests import model_request

        return GraphJob(plan, inputs, destination, model_request(options, inputs.source.checkpoint))
    return WeightsJob(plan, inputs, destination, optimizer_request(options))
