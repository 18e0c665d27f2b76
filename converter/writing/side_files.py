"""The config and tokenizer files of a folder output."""

import json
import re
from collections.abc import Collection

from ..checkpoint.folder_choice import module_folders
from ..common.errors import MappingError
from ..common.records import Json
from ..common.remarks import Code, Remark
from ..common.text import first_few
from ..formats import config_claims
from ..formats.checkpoint import Checkpoint, damaged_file
from ..formats.file_names import (
    ADAPTER_CONFIGS,
    ADAPTER_FILES,
    NAMED_TEMPLATES,
    SIDE_FILES,
    has_weights_suffix,
)
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..registry import conventions
from ..registry.known_model import KnownModel
from ..registry.model_options import options_of
from ..registry.settings import MissingSetting
from ..storage.folders import Folder
from ..tensors.blobs import Blob, json_file
from .destination import Destination

_CONFIG = "config.json"
_LARGEST_PARSED = 1 << 20  # of a JSON file that is only copied; a larger one must end as JSON does

_VOCABULARY = r".*vocab.*\.(json|txt|bpe)|.*\.(tiktoken|spm|bpe)|.*token\w*\.model(\..*)?"
_UNFINISHED = (b"{", b"[", b"version https://git-lfs")  # how a download that did not end may start


def is_adapter(checkpoint: Checkpoint) -> bool:
    """Return whether the weights are an adapter's, with its config beside them."""
    folder, stem = checkpoint.folder, checkpoint.file_name.partition(".")[0]
    is_named = any(name.startswith(f"{stem}.") for name in ADAPTER_FILES)
    return is_named and bool(folder and any(map(folder.file, ADAPTER_CONFIGS)))


class SideFiles:
    """Decides which small files go with the weights, and what the config must say."""

    def __init__(
        self, plan: Plan, inputs: Inputs, destination: Destination, remarks: list[Remark]
    ) -> None:
        self._plan, self._destination, self._remarks = plan, destination, remarks
        self._inputs, self._checkpoint = inputs, inputs.source.checkpoint
        self._is_selected, self._holds_side_files = (
            bool(inputs.source.asked_key),
            destination.holds_side_files,
        )
        # Once `files` has run: what its config.json says, and whether its tokenizer can be read.
        self.config: Json = {}
        self.has_usable_tokenizer = True

    def files(self) -> dict[str, Blob]:
        """Return the files that go with the weights, by their paths inside the output folder."""
        checkpoint, stages = self._checkpoint, self._later_stages()
        if self._destination.format.layout:  # the file holds them itself
            self._doubt_settings()
            return {}
        if not self._holds_side_files:
            if is_adapter(checkpoint):
                text = (
                    "A single file has no place for adapter_config.json, without which the adapter "
                    "cannot be loaded. Write a folder to keep it."
                )
                self._remarks.append(Remark(Code.LEFT_OUT, text, ["adapter_config.json"]))
            self._note_settings()
            return {}
        found = {}
        # Beside a lone file they may be another model's, unless its config fits the weights.
        fits = self._plan.known and self._plan.known.config
        is_its_own = checkpoint.is_folder or checkpoint.owns_folder
        if checkpoint.folder and (is_its_own or fits or is_adapter(checkpoint)):
            found = {name: blob for name in SIDE_FILES if (blob := checkpoint.folder.file(name))}
            found = {name: blob for name, blob in found.items() if self._is_sound(name, blob)}
            if isinstance(named := checkpoint.folder.child(NAMED_TEMPLATES), Folder):
                files = {name: named.file(name) for name in named.names()}
                found.update({f"{NAMED_TEMPLATES}/{n}": blob for n, blob in files.items() if blob})
            self._remarks += filter(
                None, [checkpoint.lost_tokenizer, _unknown_vocabulary(checkpoint.folder, found)]
            )
            if not stages and module_folders(checkpoint.folder):
                found.pop("modules.json")  # it would name what is not there
        found.update(stages)
        source_config = checkpoint.config if _CONFIG in found else {}
        from . import folder_claims

        config = folder_claims.with_true_claims(
            self._config(source_config), self._plan, self._inputs, self._destination, self._remarks
        )
        if config != source_config:
            found[_CONFIG] = json_file(_CONFIG, config)
        self.config = config
        if known := self._plan.known:
            from . import library_folder

            found, self.has_usable_tokenizer = library_folder.for_the_library(
                found, known, checkpoint, self._destination, self._remarks
            )
        return found

    def _is_sound(self, name: str, blob: Blob) -> bool:
        """Return whether a file may be copied. One that is cut off gets a remark."""
        if not name.endswith(".json"):
            return True
        if name == _CONFIG:  # reading it has made the remark
            return bool(self._checkpoint.config) or not self._checkpoint.invalid_config
        try:
            if blob.size <= _LARGEST_PARSED:
                if (data := bytes(blob.read_all())).startswith(_UNFINISHED):
                    json.loads(data)
            elif not bytes(blob.read(blob.size - 64, 64)).rstrip().endswith((b"}", b"]")):
                raise ValueError("it is cut off")
        except (ValueError, RecursionError) as error:
            remark = damaged_file(blob.label, f"it is invalid JSON ({error})")
            self._remarks.append(remark._replace(without_config=None))
            return False
        return True

    def _doubt_settings(self) -> None:
        """Add a remark if the output states settings that nothing but a library's defaults gave."""
        known = self._plan.known
        if not known or not (names := known.assumed_settings()):
            return
        text = (
            "No usable config lies beside the source, and the weights do not show "
            f"{', '.join(names)}. The output gets the usual values, and computes otherwise if the "
            "model's differ."
        )
        remedy = f"Put the model's config.json beside the weights, or pass {_set_flags(names)}"
        self._remarks.append(Remark(Code.INVENTED_CONFIG, text, names, remedy))

    @property
    def _is_preset(self) -> bool:
        """Whether the output's config is made from its model's arguments."""
        known = self._plan.known
        return bool(known and self._destination.library_folder and known.target.declared.backbone)

    def _config(self, source_config: Json) -> Json:
        """Return the config to write, which is the source's where nothing has to change."""
        plan, checkpoint = self._plan, self._checkpoint
        config = dict(self._new_config(has_own=bool(source_config)) or source_config)
        if self._is_preset:
            self._doubt_settings()
        if not (self._is_preset or (plan.known and plan.known.target.declared.writes_config)):
            self._note_settings()
        if source_config and plan.traits.is_inferred and not plan.known:
            text = "config.json is the source's own. The target may want other keys."
            self._remarks.append(Remark(Code.OUTPUT, text, [_CONFIG]))
        is_lacking = self._destination.library_folder and not config and not is_adapter(checkpoint)
        is_lacking = is_lacking and not self._is_preset
        if is_lacking:
            why = "the source's is invalid" if checkpoint.invalid_config else "the source has none"
            text = f"No config.json is written: {why}, and none can be made."
            self._remarks.append(Remark(Code.NOT_LOADABLE, text, [_CONFIG]))
        if plan.dtype:
            config.update(
                {key: plan.dtype.name for key in config if key in config_claims.DTYPE_KEYS}
            )
        return config

    def _new_config(self, has_own: bool) -> Json | None:
        """Return a new config if the target's library needs one and the source's will not do."""
        known, destination = self._plan.known, self._destination
        if not (known and known.target.declared.writes_config):
            return None
        if destination.format.is_folder or (has_own and not _needs_another_config(known)):
            return None
        # A change of container needs no config, so it gets none that would have to be made up.
        is_as_it_was = known.source.layout is known.target.layout and not destination.library_folder
        try:
            config = known.config_for(known.target)
        except MissingSetting as missing:
            if destination.library_folder:
                raise
            self._note_how_to_get_a_config([missing.name])
            return None
        if is_as_it_was and (assumed := known.assumed_settings()):
            self._note_how_to_get_a_config(assumed)
            return None
        self._doubt_settings()
        return config

    def _note_how_to_get_a_config(self, settings: list[str]) -> None:
        text = f"To get a config.json as well, pass {_set_flags(settings)}."
        self._remarks.append(Remark(Code.OUTPUT, text, settings))

    def _later_stages(self) -> dict[str, Blob]:
        """Return the files of a sentence-transformers model's later stages, such as its pooling."""
        checkpoint, folder = self._checkpoint, self._checkpoint.folder
        if folder is None or not checkpoint.is_folder or self._is_selected:
            return {}
        files: dict[str, Blob] = {}
        for stage in module_folders(folder):
            if isinstance(inner := folder.child(stage), Folder):
                files.update({f"{stage}/{n}": b for n in inner.names() if (b := inner.file(n))})
        trained = sorted({name.partition("/")[0] for name in files if has_weights_suffix(name)})
        is_unmapped = self._plan.convention in (None, conventions.reference())
        if trained and not (self._holds_side_files and is_unmapped):
            raise MappingError(
                f"{checkpoint.label}: the model goes on in {', '.join(trained)}, whose weights "
                "only a folder for sentence-transformers has a place for.",
                f"Write a folder with --to hf. Or convert each part apart: --select "
                f"{checkpoint.file_name} for the trunk, then --select {trained[0]}",
            )
        if files and not (self._holds_side_files or self._destination.format.layout):
            text = "The settings of its pooling are left behind; a folder would keep them."
            self._remarks.append(Remark(Code.OUTPUT, text, list(files)))
        return files

    def _note_settings(self) -> None:
        """Add a remark with the settings for building the target, as no config is written."""
        known = self._plan.known
        if known is None or known.source.layout is known.target.layout:
            return
        config: Json = {}
        for option in options_of(known.target, known.settings()):
            if option.in_layout is not None and option.can_be(
                known.options[option.name], known.options
            ):
                option.write(config, known.options)
        if config:
            shown = ", ".join(f"{key} = {json.dumps(value)}" for key, value in config.items())
            text = f"Build the target's model with {shown}."
            self._remarks.append(Remark(Code.LIBRARY_SETUP, text, list(config)))


def _unknown_vocabulary(folder: Folder, copied: Collection[str]) -> Remark | None:
    """Return a remark if the source's tokenizer reads files that no output gets."""
    if "tokenizer_config.json" not in copied or "tokenizer.json" in copied:
        return None
    names = [n for n in folder.names() if re.fullmatch(_VOCABULARY, n) and n not in SIDE_FILES]
    if not names:
        return None
    text = f"The tokenizer would be written without {first_few(names, 3)}."
    remedy = "Copy that into the output afterwards."
    return Remark(Code.LOST_TOKENIZER, text, names, remedy)


def _set_flags(settings: list[str]) -> str:
    return " ".join(f"--set {name}=VALUE" for name in settings)


def _needs_another_config(known: KnownModel) -> bool:
    """Return whether the layout, the head or a setting differs from the source's config."""
    found = known.found
    if (str(known.source), known.source.head) != (str(known.target), known.target.head):
        return True
    if known.config and "model_type" not in known.config and known.source.architecture.model_types:
        return True  # the Auto classes go by it
    contradicted = {
        name for name, value in found.configured.items() if found.measured.get(name, value) != value
    }
    return bool(found.given.keys() - {"head"} or contradicted - {"tied", "labels"})
