"""The steps that `convert` and `verify` share: settle the options, open the files, get the plan."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ..checkpoint.opening import open_checkpoint
from ..checkpoint.viewing import viewed
from ..checkpoint.weights import Weights, open_weights
from ..common.errors import SourceError, UsageError, listed
from ..common.questions import question
from ..common.stamps import stamp_of
from ..common.text import flag
from ..formats import known_formats
from ..formats.checkpoint import Checkpoint
from ..options import Options, Trait
from ..planning.plan import Plan
from ..planning.planner import make_plan, plan_for_template, plan_port
from ..planning.refusals import checked_view
from ..planning.request import Inputs, Target
from ..registry import conventions
from ..registry.settings import MissingSetting
from .requests import planning_request, views_request

if TYPE_CHECKING:
    from ..planning.saved.reading import SavedPlan


class Settled(NamedTuple):
    """The options with all that they imply, and the plan that they name, if any."""

    options: Options
    saved: SavedPlan | None = None


def settled(options: Options, dst: str) -> Settled:
    """Complete the options from a saved plan, and the format from the template."""
    saved = None
    if options.plan:
        from . import saved_plans

        saved, options = saved_plans.with_plan(options.plan, options, dst)
    if options.like and not options.to and not known_formats.tells_format(dst):
        options = replace(options, to=_open_template(options).checkpoint.format)
    return Settled(options, saved)


def _open_template(options: Options) -> Weights:
    """Open the template. Where it holds several models, the source's --select may name one too."""
    path = options.like or ""
    if options.select_template:
        return open_weights(path, options.select_template)
    try:
        return open_weights(path)
    except SourceError as error:
        choices = [choice["options"][0] for asked in error.questions for choice in asked["choices"]]
        if not (keys := [key for name, key in choices if name == "select"]):
            raise
        if options.select not in (None, "."):
            with suppress(UsageError):
                return open_weights(path, options.select)
        answers = [flag("select-template", key) for key in keys]
        raise SourceError(
            f"{path}: the template holds several models:\n{listed(answers)}", "Pick one."
        ).asking(question("The template", "which of its models to take", answers)) from None


def open_inputs(src: str | Weights, options: Options) -> Inputs:
    """Open all that the options name. The source's `reads` then lists every such file."""
    source = src
    if isinstance(source, str):  # a reference's is open, and was recorded through the views
        source = viewed(
            open_weights(source, options.select, options.stream), views_request(options)
        )
    needy = list(options.changes(Trait.TEMPLATE))
    # The target's model makes its own template.
    is_made = learns(options) and {*needy} <= {"pair", "reinit", "resize"}
    if needy and not (options.like or options.plan or is_made):
        raise UsageError(f"--{needy[0]} needs a template.", "Add --like TEMPLATE.")
    if options.like and (source.is_everything or options.add_prefix):
        raise UsageError(
            "--like writes exactly the template's names.", "Leave out --add-prefix and --select ."
        )
    template = _open_template(options) if options.like else None
    masks = open_weights(options.mask) if options.mask else None
    reads = source.checkpoint.reads
    for opened in filter(None, (template, masks)):
        reads.update(opened.checkpoint.reads)
    for path in filter(None, (options.optimizer, options.inputs)):
        reads.update(open_checkpoint(path)[0].reads)
    trainers = (
        options.source_loss,
        options.target_loss,
        options.source_optimizer,
        options.target_optimizer,
    )
    models = [
        reference.rpartition(":")[0]
        for reference in (options.source_model, options.target_model, *trainers)
        if reference
    ]
    for path in (options.mapping, options.plan or "", options.reference or "", *models):
        if stamp := stamp_of(path):
            reads[os.path.abspath(path)] = stamp
    return Inputs(source, masks, template)


def plan_for(inputs: Inputs, target: Target, given: Settled) -> Plan:
    """Return the saved plan, or else make one from the files, with no model run."""
    if given.saved:
        from . import saved_plans

        return saved_plans.bound(given.saved, inputs, target, given.options)
    with naming_an_invalid_config(inputs.source.checkpoint):
        request = planning_request(given.options)
        if not inputs.template:
            return make_plan(inputs, target, request)
        from ..porting.by_names.port import find_port  # it needs numpy

        view = checked_view(inputs, target, request)
        return plan_for_template(view) or plan_port(view, find_port(view))


def has_both_models(options: Options) -> bool:
    """Return whether the user names a model for each side."""
    return bool(options.source_model and options.target_model)


def learns(options: Options) -> bool:
    """Return whether the two models are to decide the mapping, since nothing else does."""
    is_open = options.mapping in ("auto", "none") and not options.plan and options.select != "."
    is_stated = not options.like and options.changes(Trait.MAPS)
    return has_both_models(options) and is_open and not is_stated


@contextmanager
def naming_an_invalid_config(checkpoint: Checkpoint) -> Iterator[None]:
    """Add the config's defect to a MissingSetting error, since that may be its cause."""
    try:
        yield
    except MissingSetting as missing:
        if checkpoint.invalid_config:
            missing.problem += f" {checkpoint.invalid_config}."
            missing.remedy = f"Correct that file, or pass --set {missing.name}=VALUE."
        raise


def target_of(result: Checkpoint, options: Options) -> Target:
    """Return the target that a conversion into an existing output's format would have had."""
    format = known_formats.by_name(result.format)
    convention = format.convention_of("")
    written_for = [known for known in known_formats.BUILT_IN if known.borrowed_suffix]
    if conventions.numbers_layers(result.convention) or any(
        known.convention == result.convention for known in written_for
    ):
        convention = result.convention
    # A preset shows by its config that it was written as one.
    folder = known_formats.library_folder(options.to) or known_formats.folder_holding(result)
    if folder and folder.needs_layout:
        convention = folder.format.convention
    layout = folder.layout if folder else format.layout
    return Target(
        convention,
        layout,
        format.shares_tensors,
        is_folder=result.owns_folder,
        is_a_graph=bool(format.exported_by),
    )
