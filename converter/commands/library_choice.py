"""Which of a framework's libraries a folder is written for, where the user names only a format."""

from contextlib import suppress
from dataclasses import replace

from ..common.errors import ConverterError
from ..common.remarks import decide
from ..formats import known_formats
from ..options import Options, Trait
from ..planning.request import Inputs
from ..writing.destination import Destination, OutputRequest
from ..writing.jobs import WeightsJob
from .prepare import Settled, plan_for


def library_for(
    inputs: Inputs, destination: Destination, request: OutputRequest, options: Options
) -> str | None:
    """Return the --to of another library, if that loads the model and the format's own does not."""
    other = known_formats.folder_serving(destination.format)
    is_open = options.mapping == "auto" and not (
        options.layout or options.like or options.plan or options.target_model
    )
    is_plain = not (request.has_optimizer or request.shard_bytes or options.changes(Trait.MAPS))
    if not (other and is_open and is_plain and destination.is_folder):
        return None
    if destination.library_folder or not inputs.source.checkpoint.config:
        return None
    if _is_a_librarys(inputs, destination.path, request, options):
        return None
    to = other.spellings[0]
    is_loaded = _is_a_librarys(
        inputs, destination.path, request._replace(to=to), replace(options, to=to)
    )
    return to if is_loaded else None


def _is_a_librarys(inputs: Inputs, dst: str, request: OutputRequest, options: Options) -> bool:
    """Return whether this conversion would give a folder that one call of a library opens."""
    with suppress(ConverterError):
        destination = Destination(dst, request)
        plan = plan_for(inputs, destination.target, Settled(options))
        job = WeightsJob(plan, inputs, destination, None)
        job.lay_out()
        decide(job.remarks(None), options.accept)
        return bool(job.loader and "lines" not in job.loader)
    return False
