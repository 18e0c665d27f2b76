"""`convert --write-model`, where the plan follows from the traced model."""

import os
import shlex
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

from ..codegen.targets import targets
from ..common.errors import MappingError, UsageError
from ..common.remarks import Code, Remark, decide
from ..common.report import Report
from ..common.stamps import present
from ..formats.file_names import WRITTEN_MODEL
from ..frameworks import environments
from ..options import Options, Trait, as_flag
from ..planning.request import Inputs, Target
from ..registry import conventions
from ..reports.conversion import summarise
from ..storage.streaming import Progress
from ..writing.destination import Destination, OutputRequest
from ..writing.jobs import WeightsJob
from . import checked_conversion
from .idle_options import idle_acceptances, idle_options
from .model_job import ModelJob
from .prepare import Settled, naming_an_invalid_config, open_inputs, plan_for
from .saved_plans import PlanSaver
from .typed_flags import typed_flags

_REFUSED = (
    "like", "plan", "layout", "target_model", "max_shard_size", "with_optimizer", "optimizer",
    "add_prefix", "reference",
)  # fmt: skip
_OF_THE_OUTPUT = ("dtype", "allow_overflow")


def convert_with_model(
    src: str,
    options: Options,
    destination: Destination,
    progress: Progress | None,
    stack: ExitStack,
) -> Report:
    """Convert to a local folder. `stack` keeps the files and the models that it takes."""
    started = time.perf_counter()
    _check_options(options, destination)
    checked_conversion.check_options(options, destination)
    given = inputs = open_inputs(src, options)
    checkpoint, remarks = given.source.checkpoint, list[Remark]()
    destination.check(present(checkpoint.reads))
    decide(given.source.remarks(), options.accept)
    if not _is_in_the_traced_layout(given, options):
        if options.save_plan is not None:
            raise UsageError(
                "--write-model saves a plan only for a source in "
                f"{conventions.reference()}'s layout.",
                "Convert the source to that layout first.",
            )
        src, options, remarks = _by_way_of_that_layout(given, options, stack)
        inputs = open_inputs(src, options)
        inputs.source.checkpoint.reads.update(checkpoint.reads)
    with naming_an_invalid_config(checkpoint):
        job = ModelJob(checkpoint.label, inputs, destination, options, stack)
        job.lay_out()
    decide(job.remarks(options.expect_commit), options.accept)
    saver = None
    if options.save_plan is not None:
        saver = PlanSaver(options.save_plan, job.plan, inputs, destination, job.options)
    if options.dry_run:
        job.rehearse()
    else:
        job.write(progress)
    remarks = decide([*remarks, *job.remarks(options.expect_commit)], options.accept)
    remarks += [*idle_options(options, True, True), *idle_acceptances(options, remarks)]
    dst = destination.path
    checking = replace(job.options, target_model=f"{dst.rstrip('/')}/{WRITTEN_MODEL}:load")
    remarks.append(_how_to_verify(src if inputs is given else None, dst, checking))
    report = summarise(job, given.source, remarks, options.dry_run, time.perf_counter() - started)
    if saver:
        report["plan"] = options.save_plan
        report.writes = report.writes | saver.write()
    if options.asks_for_a_check and not options.dry_run:
        checked_conversion.add_check(report, job.plan, src, inputs.source, dst, checking)
    return report


def _check_options(options: Options, destination: Destination) -> None:
    """Raise for what does not go with --write-model."""
    convention = conventions.convention(destination.target.convention or conventions.reference())
    is_a_librarys = destination.library_folder or destination.format.packaged_from
    if convention.table_of_operators not in targets() or is_a_librarys:
        raise UsageError(
            f"--write-model writes no model for {options.to or destination.format.name}.",
            f"Pass --to with one of {', '.join(targets())}.",
        )
    if not destination.holds_side_files:
        raise UsageError(
            f"{destination.path}: --write-model needs a folder, since it adds {WRITTEN_MODEL}.",
            f"Name one, as in out/ --to {convention.table_of_operators}.",
        )
    for name in options.changes():
        if name in _REFUSED or (name, options.select) == ("select", "."):
            raise UsageError(f"--write-model does not go with {as_flag(name)}.", "Leave one out.")
    environments.find(convention.framework)


def _is_in_the_traced_layout(inputs: Inputs, options: Options) -> bool:
    """Return whether the source's tensors go into a model of the reference's as they are."""
    reference = conventions.reference()
    as_stored = replace(options, mapping="kinds", kind=(), keep=(), transpose=(), no_fold=True)
    with suppress(MappingError):  # only another convention leaves a question
        stored_by = plan_for(inputs, Target(reference), Settled(as_stored)).parity.source_convention
        return conventions.alike(stored_by or reference, reference)
    return False


def _by_way_of_that_layout(
    inputs: Inputs, options: Options, stack: ExitStack
) -> tuple[str, Options, list[Remark]]:
    """Convert into a temporary folder. Returns that, the options that are left, and the remarks."""
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
    destination = Destination(os.path.join(folder, "source/"), OutputRequest("safetensors"))
    plan = plan_for(inputs, destination.target, Settled(replace(options, dtype=None)))
    job = WeightsJob(plan, inputs, destination, None)
    job.lay_out()
    remarks = decide(job.remarks(options.expect_commit), options.accept)
    job.write(None)
    spent = {*options.changes(Trait.FIXED), *options.changes(Trait.KEPT), "select", "expect_commit"}
    changes = options.changes().items()
    left = {name: value for name, value in changes if name not in spent or name in _OF_THE_OUTPUT}
    return destination.path, Options.of(left), [own for own in remarks if own.severity != "note"]


def _how_to_verify(src: str | None, dst: str, options: Options) -> Remark:
    """Return the note with the command, since `verify` runs no folder's code unasked."""
    named = {"--source-model": options.source_model, "--target-model": options.target_model}
    models = [word for flag, model in named.items() if model for word in (flag, model)]
    command = shlex.join(
        ["weightferry", "verify", src or "SRC", dst, *typed_flags(options), *models]
    )
    first = (
        "" if src else f"convert the source to {conventions.reference()}'s layout as SRC, and run"
    )
    return Remark(Code.PROOF, f"To check it again{', ' * bool(first)}{first}: {command}")
