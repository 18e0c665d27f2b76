"""Makes a folder's small files those that the target's library opens it with."""

import os

from ..common.errors import OutputError
from ..common.records import Config, Json
from ..common.remarks import Code, Remark
from ..formats.checkpoint import Checkpoint
from ..formats.config_claims import is_narrow
from ..formats.file_names import TOKENIZER_FILES
from ..formats.folder_settings import has_tokenizer, medium_of, preprocessing_in
from ..registry import libraries, presets
from ..registry.known_model import KnownModel
from ..registry.libraries import Holdings
from ..tensors.blobs import json_file
from .destination import Destination
from .tokenizer_files import Files, Tokenizer


def for_the_library(
    files: Files,
    stated: Config,
    known: KnownModel,
    source: Checkpoint,
    destination: Destination,
    remarks: list[Remark],
) -> tuple[Files, Json | None]:
    """Return the files to write, and the calls that open them.

    `files` are in the source's own forms, and `stated` is what their config.json says.
    """
    library, weights = libraries.library_of(known.target), os.path.basename(destination.name)
    if library is None or not library.reads(weights):
        return files, None
    is_unchanged = library == libraries.library_of(known.source)
    if library.has_presets:
        is_unchanged = is_unchanged and "config.json" in files and presets.is_preset(source.config)
    types = [known.config.get("model_type"), *known.target.architecture.model_types]
    tokenizer = None
    if source.folder and not is_unchanged:  # a tokenizer.json of many megabytes is parsed for this
        tokenizer = Tokenizer(files, source.folder, list(map(str, types)))
    rest = {name: blob for name, blob in files.items() if name not in TOKENIZER_FILES}
    if library.has_presets and is_unchanged and (folder := source.folder):
        paths = libraries.described()["preset_assets"].values()
        files = {**files, **{path: blob for path in paths if (blob := folder.file(path))}}
    elif library.has_presets:
        settings = known.settings()
        for name in known.target.architecture.declared.required:
            settings.size(name)
        config = presets.config_of(library, known.target, settings)
        files = rest = {"config.json": json_file("config.json", config)}
    medium = medium_of(preprocessing_in(files.get))
    if tokenizer and tokenizer.exists:
        feeds = known.target.architecture.declared.inputs.get("feeds", ())
        if (
            library_files := tokenizer.files_for(library, {"input_ids", "attention_mask", *feeds})
        ) is not None:
            files = {**rest, **library_files}
        else:
            text = f"{library.name} has no class that reads this tokenizer, so it cannot load one."
            remedy = "Write a single file, and use the source's own tokenizer with it."
            remarks.append(Remark(Code.LOST_TOKENIZER, text, ["tokenizer"], remedy))
            return files, libraries.loader_of(
                known.target, weights, Holdings(False, medium, is_narrow(stated))
            )
    _spare_other_assets(destination, files)
    if "config.json" not in files:
        return files, None
    holdings = Holdings(has_tokenizer(files.get), medium, is_narrow(stated))
    return files, libraries.loader_of(known.target, weights, holdings)


def _spare_other_assets(destination: Destination, files: Files) -> None:
    """Raise if the tokenizer's subfolder, which is replaced whole, holds any other file."""
    paths = libraries.described()["preset_assets"].values()
    written = {os.path.join(destination.location, *path.split("/")) for path in paths}
    for top in {name.partition("/")[0] for name in files if name in paths}:
        for folder, _, names in os.walk(os.path.join(destination.location, top)):
            if other := next((n for n in names if os.path.join(folder, n) not in written), None):
                raise OutputError(
                    f"{os.path.join(folder, other)}: writing the tokenizer would remove it.",
                    "Move it away, or write to another folder.",
                )
