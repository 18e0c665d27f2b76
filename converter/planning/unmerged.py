"""LoRA matrices that lie apart from their weights, which no other framework's library can load."""

from __future__ import annotations

from collections.abc import Collection

from ..common.errors import MappingError
from ..common.questions import question
from ..common.records import Json
from ..common.remarks import Code, Remark
from ..formats.adapters import finding
from ..formats.checkpoint import Checkpoint

_OR_BY_KINDS = "`--mapping kinds` converts it under these names instead."


def refusal(checkpoint: Checkpoint, names: Collection[str]) -> MappingError | None:
    """The error for mapping an adapter, or a model that has its wrappers on; None for any other."""
    if not finding.adapted_layers(names):
        return None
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


def remarks(names: Collection[str]) -> list[Remark]:
    """For a model that has its wrappers on."""
    if not finding.has_base(names):
        return []
    return [
        Remark(Code.SOURCE, "It has its LoRA wrappers on. --merge-lora CONFIG.json merges them.")
    ]
