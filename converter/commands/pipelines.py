"""`convert` for a diffusers pipeline, whose models are converted one by one."""

import os
import time
from dataclasses import replace

from ..checkpoint.pipelines import Pipeline
from ..common.errors import ParityError, UsageError
from ..common.remarks import decide
from ..common.report import Report
from ..options import Options
from ..planning.request import Inputs
from ..reports.conversion import summarise
from ..reports.pipelines import joined_conversions
from ..storage.streaming import Progress
from ..writing.destination import Destination, names_a_folder
from ..writing.jobs import WeightsJob
from ..writing.ownership import Rights
from ..writing.pipeline_job import PipelineJob
from .idle_options import idle_acceptances
from .pipeline_sources import opened_models, options_for_components
from .prepare import Settled, plan_for
from .requests import output_request

_USUAL_FORMAT = "safetensors"


def convert_pipeline(
    pipeline: Pipeline, dst: str, options: Options, rights: Rights, progress: Progress | None
) -> Report:
    """Write a folder with every component. All are planned before any is written."""
    started, options = time.perf_counter(), options_for_components(pipeline, options)
    request = output_request(replace(options, to=options.to or _USUAL_FORMAT))
    destination = Destination(os.path.join(dst, ""), request, rights)
    format = destination.format
    if (
        not names_a_folder(dst, output_request(options))
        or destination.target.needs_layout
        or format.exported_by
    ):
        raise UsageError(
            f"{pipeline.path}: it is a pipeline, whose models only a folder of weights can hold.",
            f"Name a folder with --to hf, or convert one model: --select {pipeline.models()[0]}",
        )
    sources, jobs = opened_models(pipeline, options), {}
    for name, source in sources.items():
        inner = Destination(os.path.join(dst, name, ""), request, Rights(force=True))
        if "_class_name" in source.checkpoint.config:
            inner.name_for_diffusers()
        inputs = Inputs(source)
        jobs[name] = WeightsJob(
            plan_for(inputs, inner.target, Settled(options)), inputs, inner, None
        )
    whole = PipelineJob(pipeline, jobs, destination)
    whole.lay_out()
    decide(whole.remarks(), options.accept)
    if options.dry_run:
        whole.rehearse()
    else:
        whole.write(progress)
    remarks = decide(whole.remarks(), options.accept)
    parts = {
        name: summarise(job, sources[name], [], options.dry_run, 0) for name, job in jobs.items()
    }
    remarks += idle_acceptances(options, remarks)
    report = joined_conversions(parts, whole, dst, remarks, time.perf_counter() - started)
    if options.asks_for_a_check and not options.dry_run:
        from .verify import verify_pipeline

        report["verification"] = verify_pipeline(pipeline, dst, options)
        report["ok"] = report["verification"]["ok"]
        if not report:
            raise ParityError(str(report), report=report)
    return report
