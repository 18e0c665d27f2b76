"""From what a user typed to an open checkpoint. Only indexes are read."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ..common import limits
from ..common.errors import ConverterError, LimitError, SourceError, damaged, nearest
from ..common.names import as_hub_url, is_url
from ..common.remarks import Code, Remark
from ..common.stamps import Stamps
from ..formats import known_formats, shards
from ..formats.checkpoint import Checkpoint
from ..formats.file_names import (
    MODEL_FILES,
    USUAL_WEIGHTS,
    has_weights_suffix,
    holds_tensors,
    whole_of,
)
from ..formats.multi_file import read_index, whole_save
from ..formats.not_weights import refuse_known_mistakes, unknown_format
from ..formats.source import Source
from ..registry.model_options import config_words
from ..storage.archives.compression import compression_of, inflate
from ..storage.folders import DiskFolder, Folder, ListedFolder, Overlaid
from ..storage.spool import Spool
from ..tensors import tree
from ..tensors.tensor import Tensor
from . import folder_choice, parts, series
from .parallel import runs
from .parallel.ranks import part_of_many, possible_parts

# What a parser raises when a file's fields have the wrong type, size or meaning.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, struct.error,
              RecursionError)  # fmt: skip
_OF_A_RUN = {"ds_version", "checkpoint_version"}  # keys of DeepSpeed's and Megatron's files


def open_checkpoint(
    path: str, select: str | None = None, index_only: bool = False, streams: bool = False
) -> tuple[Checkpoint, str | None]:
    """The checkpoint, and what is left of `select` after choosing among a folder's saves.

    With `streams`, a hub's weights are not yet downloaded.
    """
    path = as_hub_url(path)
    if path.startswith("hf://") and index_only:
        with suppress(ConverterError):  # offline, the hub's cache may still hold it
            return _open(path, select, may_download=False)
    return _open(path, select, may_download=True, streams=streams)


def _open(
    path: str, select: str | None, may_download: bool, streams: bool = False
) -> tuple[Checkpoint, str | None]:
    opener, label = _Opener(select), path
    with _naming_the_file(label):
        if path.startswith("hf://") and may_download:
            source = opener.from_hub(path, streams)
        else:
            source = locate(path, opener.reads)
        checkpoint = opener.open(source)
        if not is_url(path) and not opener.has_joined:  # Megatron gives each rank a folder
            for level in (os.path.abspath(path), os.path.dirname(os.path.abspath(path))):
                home, name = os.path.split(level)
                checkpoint.part = checkpoint.part or part_of_many(name, partial(os.listdir, home))
    if checkpoint.restore:  # it parses more of the file
        checkpoint.restore = _naming_the_file(label)(checkpoint.restore)
    checkpoint.label, checkpoint.reads = label, opener.reads
    checkpoint.config_names = config_words()["files"]
    checkpoint.is_folder = source.blob is None or opener.entered
    checkpoint.owns_folder = checkpoint.file_name in MODEL_FILES or (
        checkpoint.is_folder and not opener.has_chosen
    )
    if checkpoint.format == "onnx":
        _find_exports_folder(checkpoint)
    checkpoint.remarks += opener.remarks
    if checkpoint.embedded:
        checkpoint.folder = Overlaid(ListedFolder(label), checkpoint.embedded)
        checkpoint.is_folder = checkpoint.owns_folder = True
    return checkpoint, opener.select


@contextmanager
def _naming_the_file(label: str) -> Iterator[None]:
    """Turn whatever a parser raises for a malformed file into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise SourceError(f"{label}: cannot read it: {error.strerror or error}.") from None
    except _MALFORMED as error:
        raise damaged(label, _in_words(error)) from error


def _find_exports_folder(checkpoint: Checkpoint) -> None:
    """An exported model lies beside its config, or in a folder `onnx` below that."""
    folder = checkpoint.folder
    if folder and not folder.file("config.json") and (above := folder.above("onnx")):
        folder = above if above.file("config.json") else folder
    if folder and re.fullmatch(r"model(_\w+)?\.onnx", checkpoint.file_name):
        checkpoint.folder, checkpoint.owns_folder = folder, True


def _in_words(error: Exception) -> str:
    """Our parsers' own complaints are meant for users. Python's are not."""
    # Ours are a plain ValueError, or a TypeError that reads like "a tensor has no storage".
    is_our_type_error = type(error) is TypeError and str(error).startswith("a ")
    if type(error) is ValueError or is_our_type_error:
        return f"{error!s:.200}"
    return "its index makes no sense"


def locate(path: str, reads: Stamps, label: str = "") -> Source:
    """The file or folder that a path or a URL names. Errors call it `label`, if that is given."""
    label = label or path
    if not path or "\0" in path:
        raise SourceError("The source's path is empty or invalid.")
    if is_url(path):
        from ..storage import remote

        return Source(*remote.locate(path, reads), Spool())
    for suffix in (".index", ".index.json"):  # TensorFlow's prefix, or the name of a set of shards
        if not os.path.exists(path) and os.path.exists(path + suffix):
            path, label = path + suffix, label + suffix
    folder, name = os.path.split(os.path.abspath(path))
    parent = DiskFolder(folder, os.path.dirname(label), reads)
    item = parent.child(name)
    if item is not None:
        item.label = label
        return Source(item, name, parent, Spool())
    if os.path.exists(path):
        raise SourceError(f"{label}: it is not a regular file.", "Save it to a file first.")
    siblings = parent.names() if os.path.isdir(folder) else []
    if any(sibling.startswith(f"{name}.data-") for sibling in siblings):
        parent.need(f"{name}.index", label)
    remedy = f"{nearest(name, siblings)}A source is a file, a folder, an archive or a URL."
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path) and not has_weights_suffix(name):
        remedy += f" For a model on the hub, write hf://{path}"
    raise SourceError(f"{label}: no such file or folder.", remedy)


class _Opener:
    """Goes into archives and folders until some format takes what is there."""

    def __init__(self, select: str | None) -> None:
        self.select = select
        self.reads: Stamps = {}
        self.entered = False
        self.has_chosen = False  # among several saves in the last folder that was entered
        self.has_joined = False  # the files of a parallel run's ranks
        self.remarks: list[Remark] = []
        self._containers = 0

    def from_hub(self, url: str, streams: bool) -> Source:
        """Download the weights that an hf:// URL names."""

        from ..storage import hub

        found = hub.locate(url, USUAL_WEIGHTS, self.reads, holds_tensors if streams else None)
        if isinstance(found, str):
            return locate(found, self.reads, url)
        if found.is_from_cache:
            text = "The hub cannot be reached, so this is the revision that was last downloaded."
            self.remarks.append(Remark(Code.UNEXPECTED_SOURCE, text, [url]))
        self.entered = found.is_whole
        return Source(found.folder.need(found.name, url), found.name, found.folder, Spool())

    def open(self, source: Source) -> Checkpoint:
        """Read a file or a folder, after unpacking it if it is compressed."""
        source = whole_save(source)
        if source.blob:
            refuse_known_mistakes(source)
            if (method := compression_of(source.head)) and not source.has_json_header:
                self._count_container(source)
                blob = source.spool.keep(inflate(source.blob, method), source.label)
                name = re.sub(r"\.(gz|bz2|xz)$", "", source.name)
                return self.open(Source(blob, name, source.parent, source.spool))
        if indexed := read_index(source, _read_file):
            checkpoint = indexed
        elif not source.members.names() and source.blob:
            checkpoint = _read_file(source)
        else:
            found = _read(source)
            if found is None:
                return self._enter(source)
            checkpoint = found
        checkpoint.folder = source.parent if source.blob else source.members
        checkpoint.file_name, checkpoint.config_names = source.name, config_words()["files"]
        if source.parent:
            with suppress(OSError):  # a folder that cannot be listed has nothing to tell
                _mark_part(checkpoint, source, source.parent)
        if isinstance(checkpoint.tree, dict) and _OF_A_RUN & checkpoint.tree.keys():
            from .parallel import alone

            alone.describe(checkpoint, source.name)
        if source.blob and source.parent and not self.entered:
            with suppress(OSError):
                if "commit" in (marks := folder_choice.provenance(source.parent)):
                    _add_provenance(checkpoint, marks, source.parent)
        return checkpoint

    def _count_container(self, source: Source) -> None:
        self._containers += 1
        if self._containers > limits.MAX_CONTAINERS:
            raise SourceError(
                f"{source.label}: archives are nested past the limit of {limits.MAX_CONTAINERS}.",
                "Unpack it first.",
            )

    def _enter(self, source: Source) -> Checkpoint:
        """Open the one save that a folder or an archive means, or that --select starts with."""
        folder, self.entered = source.members, True
        if source.blob:
            self._count_container(source)
        earlier = ""
        name, _, rest = (self.select or "").partition("/")
        saves = folder_choice.saves(folder)
        selected = name not in ("", ".") and {name, f"{name}.index"} & {*saves}
        if not selected and (whole := self._joined(source, runs.runs_among(saves))):
            return whole
        if selected:
            name, note, self.select = (
                name if folder.child(name) else f"{name}.index",
                "",
                rest or None,
            )
        else:
            name, note, earlier = folder_choice.choose(folder, saves)
        self.has_chosen = bool(note or selected)
        checkpoint = self._open_entry(folder, name, source)
        if not self.has_joined:
            checkpoint.part = checkpoint.part or part_of_many(name, folder.names)
        if earlier:
            self._require_series(checkpoint, folder, earlier, name)
        checkpoint.remarks[:0] = [Remark(Code.SOURCE, note, [name])] if note else []
        if not checkpoint.provenance:
            _add_provenance(checkpoint, folder_choice.provenance(folder), folder)
        return checkpoint

    def _joined(self, source: Source, found: list[runs.TrainingRun]) -> Checkpoint | None:
        """The whole model, where a folder holds the ranks of a parallel run."""
        folder = source.members
        home = folder_choice.home_of_ranks(folder, source.parent) if found else folder

        def read(name: str) -> Checkpoint:
            rank = _Opener(None)._open_entry(folder, name, source)
            rank.folder, rank.label = home, f"{folder.label}/{name}"
            return rank

        whole = None
        if found:
            from .parallel import joining

            whole = joining.joined(found, folder, read)
        self.has_joined = whole is not None
        return whole

    def _require_series(self, latest: Checkpoint, folder: Folder, earlier: str, name: str) -> None:
        """The saves of a run hold the same tensors. Numbered files that share none are parts."""
        try:
            before = _Opener(None)._open_entry(folder, earlier, Source(folder, "", None, Spool()))
        except (ConverterError, OSError, *_MALFORMED):
            return
        held = [
            {path for path, value in tree.leaves(version.tree) if isinstance(value, Tensor)}
            for version in (before, latest)
        ]
        if held[0] and held[0].isdisjoint(held[1]):
            raise SourceError(
                f"{folder.label}: {earlier} and {name} share no tensor, so they are parts of one "
                "model whose index is missing, and not saves of one run.",
                f"Put the index beside them, or read one part with --select {name}",
            )
        if not series.names_a_step(name) and parts.are_other_models(before, latest):
            raise folder_choice.which_one(folder, folder_choice.saves(folder))

    def _open_entry(self, folder: Folder, name: str, source: Source) -> Checkpoint:
        if files := shards.sibling_shards(name):
            checkpoint = shards.read_all(files, source, folder, _read_file)
            checkpoint.folder, checkpoint.file_name = folder, whole_of(name)
            return checkpoint
        return self.open(
            Source(
                folder.child(name) or folder.need(name, folder.label), name, folder, source.spool
            )
        )


def _add_provenance(checkpoint: Checkpoint, marks: dict[str, str], folder: Folder) -> None:
    checkpoint.provenance = marks
    checkpoint.run_config = folder.file(marks["config_file"]) if "config_file" in marks else None


def _mark_part(checkpoint: Checkpoint, source: Source, folder: Folder) -> None:
    """Record on the checkpoint that its file is one rank or one shard of a model, if it is."""
    name = source.name
    checkpoint.part = part_of_many(name, folder.names)
    if checkpoint.part:
        return
    if parts.is_one_shard(name, folder):
        checkpoint.remarks.append(parts.about_a_shard(name))
    elif others := possible_parts(name, folder.names):

        def read(other: str) -> Checkpoint:
            return _read_file(Source(folder.need(other, source.label), other, folder, source.spool))

        try:
            is_whole = all(parts.are_replicas(checkpoint, read(other)) for other in others)
        except (ConverterError, *_MALFORMED):
            is_whole = False
        checkpoint.remarks.append(parts.about_a_rank(name, others, is_whole))


def _read(source: Source) -> Checkpoint | None:
    for format in known_formats.formats():
        if format.implementation.sniff(source):
            checkpoint = _read_as(format, source)
            checkpoint.name_order = format.name_order
            if not checkpoint.paths and (path := source.path):
                checkpoint.paths = [path]
            return checkpoint
    return None


def _read_as(format: known_formats.Format, source: Source) -> Checkpoint:
    """A file that only starts as this format's do, and has another's name, is not damaged."""
    suffix = os.path.splitext(source.name)[1]
    is_foreign = (
        not format.has_signature and suffix[1:].isalpha() and not has_weights_suffix(suffix)
    )
    try:
        checkpoint: Checkpoint = format.implementation.read(source)
    except (SourceError, *_MALFORMED) as error:
        if is_foreign and not isinstance(error, LimitError):
            raise unknown_format(source) from None
        raise
    return checkpoint


def _read_file(source: Source) -> Checkpoint:
    refuse_known_mistakes(source)
    if checkpoint := _read(source):
        return checkpoint
    raise unknown_format(source)
