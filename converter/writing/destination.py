"""What DST means: the format, the files that it stands for, and whether they may be written."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ..checkpoint.folder_choice import module_folders
from ..common.errors import OutputError, UsageError
from ..common.remarks import Code, Remark
from ..common.stamps import Stamps
from ..formats import config_claims, known_formats
from ..formats.file_names import (
    ADAPTER_FILES,
    DIFFUSERS_FILES,
    MODEL_FILES,
    NAMED_TEMPLATES,
    PRESET_FILES,
    SIDE_FILES,
    WRITTEN_CONSTANTS,
    WRITTEN_MODEL,
    WRITTEN_MODELS_MARK,
    plain_name,
    whole_of,
)
from ..planning.request import Target
from ..storage import listings
from ..storage.folders import DiskFolder
from ..storage.locks import PARTIAL
from .ownership import Footprint, Rights, already_exists, refuse_sources


class OutputRequest(NamedTuple):
    """What the user asks of the output's files."""

    to: str | None = None
    shard_bytes: int | None = None
    fsync: bool = False
    has_optimizer: bool = False
    is_for_a_class: bool = False  # the target's model is one that a library has
    has_code: bool = False  # a model is written beside the weights
    streamed_with: str = ""  # under --stream, the flags that shape the output
    sweeps: bool = True  # clear dead runs' hidden folders first; a batch does that once for all


def names_a_folder(path: str, request: OutputRequest) -> bool:
    """Return whether a path that has no suffix of its format stands for a folder."""
    implies_one = (
        request.shard_bytes or request.has_code or known_formats.library_folder(request.to)
    )
    return path.endswith(("/", os.sep)) or os.path.isdir(path) or bool(implies_one)


def holds_a_written_model(folder: str) -> bool:
    """Return whether a folder has a `model.py` that --write-model made."""
    path = os.path.join(folder, WRITTEN_MODEL)
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return WRITTEN_MODELS_MARK.encode() in file.read(4096)
    return False


class Destination:
    """Where an output goes: DST is `entry` in the folder `parent`, and its weights are `name`."""

    def __init__(self, path: str, request: OutputRequest, rights: Rights | None = None) -> None:
        if not path or "\0" in path or "://" in path:
            raise UsageError(f"'{path}' is not a local path to write to.")
        self.path, self.rights = path, rights or Rights()
        self.is_for_a_class = request.is_for_a_class
        self.fsync, self.shard_bytes = request.fsync, request.shard_bytes
        self.sweeps, self.streamed_with = request.sweeps, request.streamed_with
        self._has_optimizer, self._has_code = request.has_optimizer, request.has_code
        self.written: list[str] = []  # the files and folders that were put in place
        self.writes: Stamps = {}  # each file of those
        self.removed: list[str] = []  # another model's small files, which went with its weights
        format = known_formats.for_output(path, request.to)
        self.library_folder = (
            None if format.packaged_from else known_formats.library_folder(request.to)
        )
        # Later weights for a written model must lie as it loads them.
        self._is_beside_code = (
            bool(format.beside_code)
            and not (self.library_folder or known_formats.suffix_tells(path))
            and (request.has_code or holds_a_written_model(path))
        )
        if self._is_beside_code:
            format = known_formats.by_name(format.beside_code)
        self.format = format
        if self.shard_bytes and not format.shardable:
            *others, last = known_formats.names_with(lambda other: other.shardable)
            raise UsageError(
                f"{format.name} has no shards.",
                f"--max-shard-size works for {', '.join(others)} and {last}.",
            )
        has_suffix = path.lower().endswith(format.suffixes or format.borrowed_suffix or ())
        self.is_folder = format.is_folder or (names_a_folder(path, request) and not has_suffix)
        self.parent, self.entry = os.path.split(os.path.abspath(path))
        if not self.is_folder:
            self.entry = self.entry.removesuffix(format.files.index_suffix)
        self.name = self.entry
        if self.is_folder and not format.is_folder:
            self.name = f"{self.entry}/{self._usual_name}"

    @property
    def _usual_name(self) -> str:
        """The name of the weights inside a folder."""
        return self.format.in_folder or f"model{next(iter(self.format.suffixes), '')}"

    @property
    def holds_side_files(self) -> bool:
        """Whether the output is a folder that may hold a config and a tokenizer."""
        return self.is_folder and (self._is_beside_code or not self.format.files.fills_folder)

    @property
    def target(self) -> Target:
        """What planning must know of the output."""
        if self.format.packaged_from:
            return Destination("preset/", OutputRequest(self.format.packaged_from)).target
        folder = self.library_folder
        return Target(
            self.format.convention_of(self.name),
            folder.layout if folder else self.format.layout,
            self.format.shares_tensors,
            needs_layout=bool(self.format.layout or (folder and folder.needs_layout)),
            is_folder=self.is_folder,
            is_a_graph=bool(self.format.exported_by),
            takes_reference=self.format.takes_reference,
        )

    @property
    def location(self) -> str:
        """DST's absolute path."""
        return os.path.join(self.parent, self.entry)

    def name_as_adapter(self) -> None:
        """Give the weights the file name under which libraries look for a LoRA adapter."""
        if name := self._in_own_format(ADAPTER_FILES):
            self.name = f"{self.entry}/{name}"

    def name_for_diffusers(self) -> None:
        """Give the weights the file name under which diffusers looks for them."""
        if name := self._in_own_format(DIFFUSERS_FILES):
            self.format = self.format._replace(in_folder=name)
            self.name = f"{self.entry}/{name}"

    def _in_own_format(self, names: Iterable[str]) -> str | None:
        """Return the one of a library's file names that a folder in this format would hold."""
        suffix = os.path.splitext(self.format.in_folder)[1]
        if not self.is_folder or not suffix:
            return None
        return next((name for name in names if name.endswith(suffix)), None)

    def name_for_no_library(self) -> None:
        """Give the weights a name that no library looks for, since none could load them."""
        if os.path.basename(self.name) in MODEL_FILES:
            self.name = f"{self.entry}/{plain_name(self._usual_name)}"

    def footprint(self, label: str = "") -> Footprint:
        """Return all that the output may write or remove, whatever the source holds."""
        weights = self._weights()
        if not self.is_folder:
            return weights._replace(label=label)
        if self.format.files.fills_folder:
            return Footprint(label, self.parent, (self.entry,))
        plain = (plain_name(self._usual_name),) if self._usual_name in MODEL_FILES else ()
        names = (*weights.names, *SIDE_FILES, *PRESET_FILES, NAMED_TEMPLATES, *ADAPTER_FILES)
        names += (WRITTEN_MODEL, WRITTEN_CONSTANTS) if self._has_code else ()
        return weights._replace(
            label=label, names=names, sets=(*weights.sets, *plain, *DIFFUSERS_FILES)
        )

    def _weights(self) -> Footprint:
        """Return the footprint without the config and the tokenizer."""
        files = self.format.files
        if self.format.is_folder:
            return Footprint("", self.location, files.members, files.members[:1])
        folder, name = os.path.split(os.path.join(self.parent, self.name))
        wholes = self._names_of_weights(name)
        names = [*wholes, *(name + suffix for suffix in files.beside)]
        if self.is_folder:
            names += files.pointers
        if self._has_optimizer:
            names += [os.path.splitext(name)[0] + suffix for suffix in files.of_optimizer]
        has_parts = self.format.shardable or files.index_suffix
        return Footprint("", folder, tuple(names), wholes if has_parts else ())

    def _names_of_weights(self, name: str) -> tuple[str, ...]:
        """Return `name`, and the other name that an earlier model in the folder may have."""
        usual, plain = self._usual_name, plain_name(self._usual_name)
        if not self.is_folder or usual not in MODEL_FILES:
            return (name,)
        if name == plain:
            return (name, usual)
        # Anybody's file may have the plain name, so only the folder's config shows it to be ours.
        is_ours = name == usual and config_claims.are_withheld_in(self.location)
        return (name, plain) if is_ours else (name,)

    def _is_member(self, name: str) -> bool:
        """Return whether a name in the output folder belongs to an earlier save of the format."""
        owns = self.format.hook("owns")
        return name in self.format.files.members or bool(owns and owns(self.location, name))

    def replaced(self) -> list[str]:
        """Return the existing weight files that the output would replace."""
        if self.is_folder and not os.path.isdir(self.location):
            return [self.location] if os.path.lexists(self.location) else []
        weights = self._weights()
        names: Iterable[str] = weights.names
        if self.format.is_folder:
            names = [n for n in os.listdir(self.location) if self._is_member(n)]
        elif weights.sets and os.path.isdir(weights.folder):
            stems = [os.path.splitext(name)[0] + mark for name in weights.sets for mark in ".-"]
            indexes = [name + end for name in weights.sets for end in (".index", ".index.json")]
            parts = listings.names_in(weights.folder, stems, indexes)
            names = dict.fromkeys([*names, *filter(weights.covers, parts)])
        paths = (os.path.join(weights.folder, name) for name in names)
        return [path for path in paths if os.path.lexists(path)]

    def outdated(self) -> list[str]:
        """Return the config and tokenizer of the folder's earlier model, which must be removed."""
        if not self.is_folder or not os.path.isdir(self.location):
            return []
        has_model = self.replaced() or self.shadowed_by()
        if not has_model and not config_claims.are_withheld_in(self.location):
            return []  # with no model there, somebody laid them out for this one
        names = [
            *SIDE_FILES,
            *PRESET_FILES,
            NAMED_TEMPLATES,
            *module_folders(DiskFolder(self.location, self.path, {})),
        ]
        paths = (os.path.join(self.location, name) for name in names)
        return [path for path in paths if os.path.lexists(path) and self.rights.allow(path)]

    def check(self, sources: Iterable[str] = ()) -> None:
        """Refuse before any work is done."""
        doomed, location = self.replaced(), self.location
        folders = [location] if self.is_folder else []
        refuse_sources(self.path, [*doomed, *self.outdated(), *folders], sources)
        self.check_vacancy()
        for path in doomed:
            # Whether a file is only repeated shows when the output is moved into place.
            if not self.rights.allow(path) and not self.rights.may_repeat:
                raise already_exists(self.path if path == location else path)
        if (
            os.path.exists(location)
            and not os.path.isfile(location)
            and not (self.is_folder and os.path.isdir(location))
        ):
            what = "a folder" if os.path.isdir(location) else "not a regular file"
            raise OutputError(f"{self.path}: it exists, and is {what}.", "Name a file to write.")

    def check_vacancy(self) -> None:
        """Raise if the output folder holds anything and the user has not allowed that."""
        if self.rights.force or self.rights.may_enter or not os.path.isdir(self.location):
            return
        if self.is_folder and any(not n.startswith(PARTIAL) for n in os.listdir(self.location)):
            raise already_exists(self.path)

    def remarks(self) -> list[Remark]:
        """Return why a loader may not find what is about to be written, or find something else."""
        of_format = self.format.hook("name_warnings")
        texts = of_format(os.path.join(self.parent, self.name), self.is_folder) if of_format else []
        remarks = [Remark(Code.NOT_LOADABLE, text, [self.path]) for text in texts]
        if left := self.left_beside():
            text = (
                f"{', '.join(left)} beside the output stay, and describe the model that it "
                "replaces. Name the folder as the output to replace them too."
            )
            remarks.append(Remark(Code.OTHER_FILES, text, left))
        if others := self.shadowed_by():
            text = f"The folder also holds {', '.join(others)}, which a loader may take instead."
            # Every library prefers a file of this kind, and would load the old model unseen.
            preferred = DIFFUSERS_FILES if self._usual_name in DIFFUSERS_FILES else MODEL_FILES
            is_preferred = any(whole_of(name) == preferred[0] for name in others)
            code = Code.SHADOWED_OUTPUT if is_preferred else Code.OTHER_FILES
            remarks.append(
                Remark(code, text, others, "Move that away, or write to another folder.")
            )
        return remarks

    def left_beside(self) -> list[str]:
        """Return the config and tokenizer files that stay when only their weights are replaced."""
        if self.is_folder or not self.rights.force or self.entry not in MODEL_FILES:
            return []
        names = SIDE_FILES if self.replaced() else ()
        return [name for name in names if os.path.lexists(os.path.join(self.parent, name))]

    def shadowed_by(self) -> list[str]:
        """Return the other weights in the folder, which a loader might take instead of ours."""
        if not self.is_folder:
            return []
        present = [
            name
            for name in (*MODEL_FILES, *ADAPTER_FILES)
            if os.path.exists(os.path.join(self.location, name))
        ]
        written = self._names_of_weights(os.path.basename(self.name))
        return [name for name in present if whole_of(name) not in written]
