"""The config and tokenizer files of a folder output."""

from __future__ import annotations

import json
import re

from ..checkpoint.folder_choice import module_folders
from ..checkpoint.weights import Weights
from ..common.errors import MappingError
from ..common.records import Json
from ..formats.checkpoint import Checkpoint
from ..formats.file_names import SIDE_FILES, has_weights_suffix
from ..planning.plan import Plan
from ..registry import conventions
from ..registry.known_model import KnownModel
from ..registry.model_options import options_of
from ..registry.settings import MissingSetting
from ..storage.folders import Folder
from ..tensors.blobs import Blob, Bytes
from .destination import Destination
from .remarks import Remarks

_CONFIG = "config.json"
_DTYPE_KEY = re.compile(r"(torch_)?dtype")  # as transformers 5 and 4 call it


def is_adapter(checkpoint: Checkpoint) -> bool:
    """Whether the weights are a PEFT adapter's, with its config beside them."""
    is_named = checkpoint.file_name.startswith("adapter_model")
    return is_named and bool(checkpoint.folder and checkpoint.folder.file("adapter_config.json"))


class SideFiles:
    """Decides which small files go with the weights, and what the config must say."""

    def __init__(
        self, plan: Plan, source: Weights, destination: Destination, remarks: Remarks
    ) -> None:
        self._plan, self._destination, self._remarks = plan, destination, remarks
        self._checkpoint, self._is_selected = source.checkpoint, bool(source.asked_key)
        self._has_room = destination.is_folder and not destination.format.files.fills_folder

    def files(self) -> dict[str, Blob]:
        """By their paths inside the output's folder."""
        checkpoint, stages = self._checkpoint, self._later_stages()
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
        config = self._config(own, is_copied=_CONFIG in found)
        if config != own:
            found[_CONFIG] = Bytes(json.dumps(config, indent=2).encode() + b"\n", _CONFIG)
        return found

    def _config(self, own: Json, is_copied: bool) -> Json:
        """The config to write, which is `own` where nothing has to change."""
        plan, checkpoint = self._plan, self._checkpoint
        config = dict(self._new_config(has_own=bool(own)) or own)
        if not (plan.known and plan.known.target.document.get("writes_config")):
            self._note_settings()
        if own and plan.method in ("conventions", "template") and not plan.known:
            self._remarks.notes.append(
                "config.json is the source's own. The target may want other keys."
            )
        is_lacking = self._destination.is_hub and not config and not is_adapter(checkpoint)
        if is_lacking and not (is_copied and checkpoint.invalid_config):
            why = "the source's is invalid" if checkpoint.invalid_config else "the source has none"
            self._remarks.warnings.append(
                f"No config.json is written: {why}, and none can be made."
            )
        if plan.dtype:
            config.update({key: plan.dtype.name for key in config if _DTYPE_KEY.fullmatch(key)})
        return config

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
            if destination.is_hub:
                raise
            self._remarks.notes.append(
                f"To get a config.json as well, pass --set {missing.name}=VALUE."
            )
            return None
        if not known.config:
            self._remarks.warnings.append(
                "No usable config lay beside the source. The one written has the right sizes, and "
                "the library's defaults for what weights do not show (activation, epsilon)."
            )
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
    contradicted = {
        name for name, value in found.configured.items() if found.measured.get(name, value) != value
    }
    return bool(found.given.keys() - {"head"} or contradicted - {"tied", "labels"})
