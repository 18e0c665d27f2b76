"""Refuses the sources that no planner could map without harm."""

from collections.abc import Collection

from ..common.errors import MappingError, SourceError, UsageError, listed
from ..common.questions import question
from ..common.records import Json
from ..common.remarks import Code, Remark
from ..formats.checkpoint import JOIN_THEM, Checkpoint
from ..formats.lora import finding
from .request import Inputs, Request, Target
from .source_view import SourceView

_OR_BY_KINDS = "`--mapping kinds` converts it under these names instead."


def checked_view(
    inputs: Inputs, target: Target, request: Request, runs_models: bool = False
) -> SourceView:
    """Return the view that the planners start from. Raises for a source that none could map."""
    checkpoint, choice = inputs.source.checkpoint, request.choice
    if checkpoint.part and choice.mapping != "none":
        raise SourceError(f"{checkpoint.label}: {checkpoint.part}.", JOIN_THEM)
    view = SourceView(inputs, target, request, runs_models)
    _refuse_quantised(view)
    _refuse_unmerged(view)
    _refuse_ungathered(view)
    if choice.layout and (choice.mapping == "none" or view.named.file or view.named.keeps_names):
        raise UsageError("--layout needs the registry.", "Leave out --layout or --mapping.")
    return view


def _refuse_quantised(view: SourceView) -> None:
    """Raise if quantised layers would have to be mapped, before any question invites harm."""
    found, label = view.quantised, view.checkpoint.label
    if found is None or not found.among(view.values):
        return
    if view.template:
        names = {name for layer in found.layers.values() for name in layer}
        if not names <= view.template.tensors.keys():
            raise found.refusal(label, "the template's are not stored alike")
    elif view.choice.mapping == "none":
        return
    if not view.shares_convention or view.named.architecture or view.choice.layout:
        raise found.refusal(label, "the target stores its layers otherwise")


def _refuse_unmerged(view: SourceView) -> None:
    """Raise for unmerged LoRA matrices, unless the user says how to map them."""
    is_stated = view.choice.mapping != "auto" or view.template or any(view.flags.answers)
    if is_stated or (view.shares_convention and not view.choice.layout):
        return
    if finding.adapted_layers(view.values):
        raise _unmerged_error(view.checkpoint, view.values)


def _refuse_ungathered(view: SourceView) -> None:
    """Raise for the empty weights that ZeRO 3 saves when it has not gathered them."""
    empty = [name for name, value in view.values.items() if value.tensor.shape == (0,)]
    weights = [name for name in empty if name.endswith((".weight", "_weight"))]
    if weights and view.choice.mapping != "none":
        raise SourceError(
            f"{view.checkpoint.label}: these weights are empty, as ZeRO 3 leaves them "
            f"unless it gathers them for saving:\n{listed(weights, 4)}",
            "Convert the folder of the run's checkpoint, which holds the files of all ranks.",
        )


def _unmerged_error(checkpoint: Checkpoint, names: Collection[str]) -> MappingError:
    """Return the error for a LoRA adapter, or for a model that has its LoRA wrappers on."""
    if finding.has_base(names):
        return MappingError(
            f"{checkpoint.label}: it was saved with its LoRA wrappers on, and does not say how "
            "strongly the adapter counts.",
            "Pass --merge-lora with the run's adapter_config.json. A file that holds "
            f'{{"lora_alpha": N}} will do. {_OR_BY_KINDS}',
        ).asking(_about("it can be merged, given its adapter_config.json"))
    settings = finding.settings_in(checkpoint.folder)
    base = settings.base if settings and settings.base else "the model that it was trained on"
    return MappingError(
        f"{checkpoint.label}: it is a LoRA adapter, which needs its base, {base}.",
        f"Convert that base, with --merge-lora {checkpoint.label}\n{_OR_BY_KINDS}",
    ).asking(_about("it can be merged into its base, with that base as the source"))


def _about(text: str) -> Json:
    return question("The adapter", f"{text}, or be converted as it is", ["--mapping kinds"])


def about_lora_wrappers(names: Collection[str]) -> list[Remark]:
    """Return a remark if the model has its LoRA wrappers on."""
    if not finding.has_base(names):
        return []
    return [
        Remark(Code.SOURCE, "It has its LoRA wrappers on. --merge-lora CONFIG.json merges them.")
    ]
