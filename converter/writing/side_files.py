"""The config and tokenizer files of a folder output."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ..checkpoint.folder_choice import module_folders
from ..checkpoint.weights import Weights
from ..common.errors import MappingError
from ..common.lazy import on_first_use
from ..common.records import Json
from ..formats import config_claims
from ..formats.checkpoint import Checkpoint
from ..formats.file_names import ADAPTER_CONFIGS, ADAPTER_FILES, SIDE_FILES, has_weights_suffix
from ..planning.plan import Plan
from ..registry import conventions
from ..registry.known_model import KnownModel
from ..registry.model_options import options_of
from ..registry.settings import MissingSetting
from ..storage.folders import Folder
from ..tensors.blobs import Blob, json_file
from .destination import Destination
from .remarks import Remarks

if TYPE_CHECKING:
    from . import library_folder
else:  # only a folder needs it
    library_folder = on_first_use("converter.writing.library_folder")

_CONFIG = "config.json"
_NO_CONFIG = (
    "No usable config lay beside the source. The one written has the right sizes, and the "
    "library's defaults for what weights do not show (activation, epsilon)."
)


def is_adapter(checkpoint: Checkpoint) -> bool:
    """Whether the weights are an adapter's, with its config beside them."""
    folder, stem = checkpoint.folder, checkpoint.file_name.partition(".")[0]
    is_named = any(name.startswith(f"{stem}.") for name in ADAPTER_FILES)
    return is_named and bool(folder and any(map(folder.file, ADAPTER_CONFIGS)))


class SideFiles:
    """Decides which small files go with the weights, and what the config must say."""

    def __init__(
        self, plan: Plan, source: Weights, destination: Destination, remarks: Remarks
    ) -> None:
        self._plan, self._destination, self._remarks = plan, destination, remarks
        self._checkpoint, self._is_selected = source.checkpoint, bool(source.asked_key)
        self._has_room = destination.is_folder and not destination.format.files.fills_folder
        self.loader: Json | None = None  # the calls that open the folder, once `files` has run

    def files(self) -> dict[str, Blob]:
        """By their paths inside the output's folder."""
        checkpoint, stages = self._checkpoint, self._later_stages()
        if self._destination.format.layout:  # the file holds them itself
            if self._plan.known and not self._plan.known.config:
                self._remarks.warnings.append(_NO_CONFIG)
            return {}
        if not self._has_room:
            if is_adapter(checkpoint):
                self._remarks.warnings.append(
                    "A single file has no place for adapter_config.json, without which the adapter "
                    "cannot be loaded. Write a folder to keep it."
                )
            self._note_settings()
            return {}
        found = {}
        # Beside a lone file they may be another model's, unless its config fits the weights.
        fits = self._plan.known and self._plan.known.config
        if checkpoint.folder and (checkpoint.is_folder or fits or is_adapter(checkpoint)):
            found = {name: blob for name in SIDE_FILES if (blob := checkpoint.folder.file(name))}
            if not stages and module_folders(checkpoint.folder):
                found.pop("modules.json")  # it would name what is not there
        found.update(stages)
        own = checkpoint.config if _CONFIG in found else {}
        config = self._with_true_claims(self._config(own, is_copied=_CONFIG in found))
        if config != own:
            found[_CONFIG] = json_file(_CONFIG, config)
        if known := self._plan.known:
            found, self.loader = library_folder.for_the_library(
                found, known, checkpoint, self._destination, self._remarks
            )
        return found

    @property
    def _is_preset(self) -> bool:
        """Whether the output's config is made from its model's arguments."""
        known = self._plan.known
        return bool(
            known and self._destination.library_folder and "backbone" in known.target.document
        )

    def _config(self, own: Json, is_copied: bool) -> Json:
        """The config to write, which is `own` where nothing has to change."""
        plan, checkpoint = self._plan, self._checkpoint
        config = dict(self._new_config(has_own=bool(own)) or own)
        if not (
            self._is_preset or (plan.known and plan.known.target.document.get("writes_config"))
        ):
            self._note_settings()
        if own and plan.method == "template" and not plan.known:
            self._remarks.notes.append(
                "config.json is the source's own. The target may want other keys."
            )
        is_lacking = self._destination.library_folder and not config and not is_adapter(checkpoint)
        is_lacking = is_lacking and not self._is_preset
        if is_lacking and not (is_copied and checkpoint.invalid_config):
            why = "the source's is invalid" if checkpoint.invalid_config else "the source has none"
            self._remarks.warnings.append(
                f"No config.json is written: {why}, and none can be made."
            )
        if plan.dtype:
            config.update(
                {key: plan.dtype.name for key in config if key in config_claims.DTYPE_KEYS}
            )
        return config

    def _with_true_claims(self, config: Json) -> Json:
        """Layers that only follow another framework's conventions fit no class of its libraries."""
        plan, named_in = self._plan, config_claims.source_convention(config)
        is_home = named_in in conventions.names() and conventions.alike(
            named_in or "", plan.convention or conventions.reference()
        )
        if plan.known or is_home:
            return config_claims.released(config)
        if plan.method != "conventions" and not named_in:
            return config
        named_in = named_in or plan.parity.source_convention or conventions.reference()
        modest = config_claims.withheld(config, named_in)
        if modest != config:
            self._remarks.notes.append(
                "config.json has the source's settings, but names no model type or class, since "
                "no library's class is known to load these names."
            )
        return modest

    def _new_config(self, has_own: bool) -> Json | None:
        """Where the target's library wants a config, and the source's will not do."""
        known, destination = self._plan.known, self._destination
        if not (known and known.target.document.get("writes_config")):
            return None
        if destination.format.is_folder or (has_own and not _needs_another_config(known)):
            return None
        try:
            config = known.config_for(known.target)
        except MissingSetting as missing:
            if destination.library_folder:
                raise
            self._remarks.notes.append(
                f"To get a config.json as well, pass --set {missing.name}=VALUE."
            )
            return None
        if not known.config:
            self._remarks.warnings.append(_NO_CONFIG)
        return config

    def _later_stages(self) -> dict[str, Blob]:
        """A sentence-transformers model goes on after its trunk, in subfolders of its own."""
        checkpoint, folder = self._checkpoint, self._checkpoint.folder
        if folder is None or not checkpoint.is_folder or self._is_selected:
            return {}
        files: dict[str, Blob] = {}
        for stage in module_folders(folder):
            if isinstance(inner := folder.child(stage), Folder):
                files.update({f"{stage}/{n}": b for n in inner.names() if (b := inner.file(n))})
        trained = sorted({name.partition("/")[0] for name in files if has_weights_suffix(name)})
        is_unmapped = self._plan.convention in (None, conventions.reference())
        if trained and not (self._has_room and is_unmapped):
            raise MappingError(
                f"{checkpoint.label}: the model goes on in {', '.join(trained)}, whose weights "
                "only a folder for sentence-transformers has a place for.",
                f"Write a folder with --to hf. Or convert each part apart: --select "
                f"{checkpoint.file_name} for the trunk, then --select {trained[0]}",
            )
        if files and not self._has_room:
            self._remarks.notes.append(
                "The settings of its pooling are left behind; a folder would keep them."
            )
        return files

    def _note_settings(self) -> None:
        """Where no config is written, whoever builds the target's model has to know these."""
        known = self._plan.known
        if known is None or known.source.layout is known.target.layout:
            return
        config: Json = {}
        for option in options_of(known.target, known.settings()):
            if option.own is not None and option.can_be(known.options[option.name], known.options):
                option.write(config, known.options)
        if config:
            shown = ", ".join(f"{key} = {json.dumps(value)}" for key, value in config.items())
            self._remarks.notes.append(f"Build the target's model with {shown}.")


def _needs_another_config(known: KnownModel) -> bool:
    """Whether the layout, the head or a setting differs from what the source's config says."""
    found = known.found
    if (str(known.source), known.source.head) != (str(known.target), known.target.head):
        return True
    if known.config and "model_type" not in known.config and known.source.architecture.model_types:
        return True  # the Auto classes go by it
    contradicted = {
        name for name, value in found.configured.items() if found.measured.get(name, value) != value
    }
    return bool(found.given.keys() - {"head"} or contradicted - {"tied", "labels"})
