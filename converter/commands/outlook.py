"""`mappings list SRC`: what converting one model would give, for each of the usual targets."""

import os
from contextlib import ExitStack
from dataclasses import replace

from ..checkpoint.opening import open_checkpoint
from ..checkpoint.pipelines import find_pipeline, is_local_pipeline
from ..checkpoint.selection import select
from ..checkpoint.weights import Weights
from ..common.errors import ConverterError, SourceError
from ..common.records import Json
from ..common.remarks import decide
from ..formats import known_formats
from ..options import Options
from ..planning.request import Inputs
from ..reports.mappings import Outlook
from ..reports.verdicts import verdict_of
from ..writing.destination import Destination, OutputRequest
from .convert import job_for
from .library_choice import library_for
from .prepare import Settled, plan_for

_NOWHERE = os.path.join(os.devnull, "out", "")  # a folder that cannot exist
_SHOWN_AS = "out/"


def outlook(src: str) -> Outlook:
    """Plan each conversion from the source's index and its small files. Nothing is written."""
    try:
        if is_local_pipeline(src):
            raise SourceError(f"{src}: it holds several models.")
        checkpoint, key = open_checkpoint(src, index_only=True)
    except SourceError:
        if not (pipeline := find_pipeline(src)):
            raise
        raise SourceError(
            f"{src}: it is a pipeline. With --to hf, it loads in diffusers.",
            f"For the other targets, name one of its models: {', '.join(pipeline.models())}.",
        ) from None
    inputs = Inputs(Weights(checkpoint, select(checkpoint, key)))
    targets = {to: _verdict(inputs, Options(to=to)) for to in known_formats.USUAL_TARGETS}
    return Outlook(source=checkpoint.label, targets=targets)


def _verdict(inputs: Inputs, options: Options) -> Json:
    try:
        destination = Destination(_NOWHERE, request := OutputRequest(options.to))
        if to := library_for(inputs, destination, request, options):
            options, destination = replace(options, to=to), Destination(_NOWHERE, OutputRequest(to))
        plan = plan_for(inputs, destination.target, Settled(options))
        with ExitStack() as stack:
            job = job_for(plan, inputs, destination, options, stack)
            job.lay_out()
        decide(job.remarks(None), ())
    except ConverterError as error:
        problem = error.problem.removeprefix(f"{inputs.source.checkpoint.label}: ")
        return {"kind": "refused", "library": None, "text": problem, "lines": []}
    return verdict_of(job.loader, plan, _SHOWN_AS, job.destination.target.convention)
