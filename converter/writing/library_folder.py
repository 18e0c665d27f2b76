"""Makes a folder's small files those that the target's library opens it with."""

import os

from ..common.errors import OutputError
from ..common.remarks import Code, Remark
from ..formats.checkpoint import Checkpoint
from ..formats.file_names import PRESET_FILES, PRESET_HEAD, TOKENIZER_FILES
from ..registry import libraries, presets
from ..registry.known_model import KnownModel
from .destination import Destination
from .tokenizer_files import Files, Tokenizer


def for_the_library(
    files: Files,
    known: KnownModel,
    source: Checkpoint,
    destination: Destination,
    remarks: list[Remark],
) -> tuple[Files, bool]:
    """Return the files to write, and whether the library can read the tokenizer among them.

    `files` are in the source's own forms.
    """
    library = libraries.library_of(known.target)
    if library is None or not library.reads(os.path.basename(destination.name)):
        return files, True
    is_unchanged = library == libraries.library_of(known.source)
    if library.has_presets:
        is_unchanged = is_unchanged and "config.json" in files and presets.is_preset(source.config)
    if is_unchanged:
        files = {**files, **(_of_a_preset(known, source) if library.has_presets else {})}
        _spare_other_assets(destination, files)
        return files, True
    types = [known.config.get("model_type"), *known.target.architecture.model_types]
    tokenizer = source.folder and Tokenizer(files, source.folder, list(map(str, types)))
    is_lost = False
    if library.has_presets:
        from .preset_files import PresetFiles

        made = tokenizer.for_a_preset(library) if tokenizer and tokenizer.exists else None
        is_lost = bool(tokenizer and tokenizer.exists and not made)
        files = PresetFiles(library, known, source, remarks).files(made)
        remarks += [Remark(Code.OUTPUT, limit) for limit in made.limits] if made else []
    elif tokenizer and tokenizer.exists:
        feeds = known.target.architecture.declared.inputs.get("feeds", ())
        own = tokenizer.files_for(library, {"input_ids", "attention_mask", *feeds})
        if not (is_lost := own is None):
            files = {n: blob for n, blob in files.items() if n not in TOKENIZER_FILES} | (own or {})
    if is_lost:
        text = f"{library.name} has no class that reads this tokenizer, so it cannot load one."
        remedy = "Write a single file, and use the source's own tokenizer with it."
        remarks.append(Remark(Code.LOST_TOKENIZER, text, ["tokenizer"], remedy))
    _spare_other_assets(destination, files)
    return files, not is_lost


def _of_a_preset(known: KnownModel, source: Checkpoint) -> Files:
    """Return a preset's further files. Its task's go only with the head that they describe."""
    paths = list(libraries.described()["preset_assets"].values())
    if known.source.head == known.target.head:
        paths += [name for name in PRESET_FILES if name != PRESET_HEAD]
    else:
        paths += [name for name in PRESET_FILES if "converter" in name]
    return {path: blob for path in paths if source.folder and (blob := source.folder.file(path))}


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
