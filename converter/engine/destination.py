"""What DST means: the format, the files that it stands for, and whether they may be written."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..core.errors import OutputError, UsageError
from ..core.folders import DiskFolder
from ..core.locks import PARTIAL
from ..core.options import Options
from ..core.stamps import Stamps
from ..formats import registry
from ..formats.model_folder import ADAPTER_FILES, COMPANIONS, MODEL_FILES, module_folders, whole_of
from ..mapping.subject import Target
from .ownership import Footprint, Rights, already_exists, refuse_sources

_ONEFLOW_FILES = ("pickled_data", "snapshot_done", "model.mlir")


class Destination:
    """Files are written into `folder`; the weights are `name` there."""

    def __init__(self, path: str, options: Options, rights: Rights | None = None) -> None:
        if not path or "\0" in path or "://" in path:
            raise UsageError(f"'{path}' is not a local path to write to.")
        self.path, self.fsync = path, options.fsync
        self.rights = rights or Rights(options.force)
        self.written: list[str] = []  # the files and folders that were put in place
        self.writes: Stamps = {}  # each file of those
        self.removed: list[str] = []  # another model's small files, which went with its weights
        self._has_optimizer = bool(options.with_optimizer or options.optimizer)
        self.format = registry.by_name(options.to) if options.to else registry.by_suffix(path)
        self.is_hub = (options.to or "").strip().lower() in registry.HUB_SPELLINGS
        self.shard_bytes = options.shard_bytes
        if self.shard_bytes and not self.format.shardable:
            raise UsageError(
                f"{self.format.name} has no shards.",
                "--max-shard-size works for safetensors, torch and paddle.",
            )
        if path.lower().endswith(".keras"):
            raise UsageError(
                f"{path}: a .keras archive holds a model's code as well as its weights.",
                "Write a .weights.h5, and call load_weights on your model.",
            )
        has_suffix = path.lower().endswith(self.format.suffixes or "\0")
        wants_folder = path.endswith(("/", os.sep)) or (
            not has_suffix and (os.path.isdir(path) or self.is_hub or bool(self.shard_bytes))
        )
        self.is_folder = self.format.is_folder or (wants_folder and bool(self.format.in_folder))
        parent, self.entry = os.path.split(os.path.abspath(path))
        if self.format.name == "tensorflow" and not self.is_folder:
            self.entry = self.entry.removesuffix(".index")
        self.parent = parent
        self.name = self.entry
        if self.is_folder and not self.format.is_folder:
            self.name = f"{self.entry}/{self.format.in_folder}"

    @property
    def target(self) -> Target:
        convention = self.format.convention
        return Target(
            "keras3"
            if self.format.name == "keras" and self.name.endswith(".weights.h5")
            else convention,
            "transformers" if self.is_hub else None,
            shares_tensors=self.format.name != "safetensors",
        )

    @property
    def location(self) -> str:
        return os.path.join(self.parent, self.entry)

    def name_as_adapter(self) -> None:
        """PEFT looks for an adapter's weights under a name of their own."""
        name = "adapter_model" + os.path.splitext(self.format.in_folder)[1]
        if self.is_folder and name in ADAPTER_FILES:
            self.name = f"{self.entry}/{name}"

    def footprint(self, label: str = "") -> Footprint:
        """All that it may write or remove, whatever the source turns out to hold."""
        weights = self._weights()
        if not self.is_folder:
            return weights._replace(label=label)
        if self.format.name == "oneflow-snapshot":  # any name in it may be a variable's
            return Footprint(label, self.parent, (self.entry,))
        return weights._replace(label=label, names=(*weights.names, *COMPANIONS, *ADAPTER_FILES))

    def _weights(self) -> Footprint:
        if self.format.is_folder:
            return Footprint("", self.location, _ONEFLOW_FILES, ("pickled_data",))
        folder, name = os.path.split(os.path.join(self.parent, self.name))
        names = [name]
        if self.format.name == "tensorflow" and self.is_folder:
            names.append("checkpoint")
        if self.format.name == "paddle" and self._has_optimizer:
            names += [os.path.splitext(name)[0] + suffix for suffix in (".pdopt", ".pdstates")]
        if self.format.name == "onnx":
            names.append(f"{name}.data")
        has_parts = self.format.shardable or self.format.name == "tensorflow"
        return Footprint("", folder, tuple(names), (name,) if has_parts else ())

    def replaced(self) -> list[str]:
        """The weights that lie where ours will, all of which must go."""
        if self.is_folder and not os.path.isdir(self.location):
            return [self.location] if os.path.lexists(self.location) else []
        weights = self._weights()
        names: Iterable[str] = weights.names
        if self.format.is_folder:
            names = [n for n in os.listdir(self.location) if _is_oneflows(self.location, n)]
        elif weights.sets and os.path.isdir(weights.folder):
            stem = os.path.splitext(weights.sets[0])[0]  # a quick look, in a folder of thousands
            parts = (n for n in os.listdir(weights.folder) if n.startswith(stem))
            names = dict.fromkeys([*names, *filter(weights.covers, parts)])
        paths = (os.path.join(weights.folder, name) for name in names)
        return [path for path in paths if os.path.lexists(path)]

    def outdated(self) -> list[str]:
        """The config and tokenizer of the model in the folder, which must not pass for ours."""
        if not self.is_folder or not os.path.isdir(self.location):
            return []
        if not self.replaced() and not self.shadowed_by():
            return []  # with no model there, somebody laid them out for this one
        names = [*COMPANIONS, *module_folders(DiskFolder(self.location, self.path, {}))]
        paths = (os.path.join(self.location, name) for name in names)
        return [path for path in paths if os.path.lexists(path) and self.rights.allow(path)]

    def check(self, sources: Iterable[str] = ()) -> None:
        """Refuse before any work is done."""
        doomed, location = self.replaced(), self.location
        folders = [location] if self.is_folder else []
        refuse_sources(self.path, [*doomed, *self.outdated(), *folders], sources)
        self.check_vacancy()
        for path in doomed:
            if not self.rights.may_repeat and not self.rights.allow(path):
                raise already_exists(self.path if path == location else path)
        if (
            os.path.exists(location)
            and not os.path.isfile(location)
            and not (self.is_folder and os.path.isdir(location))
        ):
            what = "a folder" if os.path.isdir(location) else "not a regular file"
            raise OutputError(f"{self.path}: it exists, and is {what}.", "Name a file to write.")

    def check_vacancy(self) -> None:
        """A folder that holds anything is somebody's, even where no name would collide."""
        if self.rights.force or self.rights.may_enter or not os.path.isdir(self.location):
            return
        if self.is_folder and any(not n.startswith(PARTIAL) for n in os.listdir(self.location)):
            raise already_exists(self.path)

    def left_beside(self) -> list[str]:
        """The small files of a model folder whose weights alone are forced out."""
        if self.is_folder or not self.rights.force or self.entry not in MODEL_FILES:
            return []
        names = COMPANIONS if self.replaced() else ()
        return [name for name in names if os.path.lexists(os.path.join(self.parent, name))]

    def shadowed_by(self) -> list[str]:
        """Other weights in the folder, which a loader might take instead of ours."""
        if not self.is_folder:
            return []
        present = [
            name
            for name in (*MODEL_FILES, *ADAPTER_FILES)
            if os.path.exists(os.path.join(self.location, name))
        ]
        return [name for name in present if whole_of(name) != os.path.basename(self.name)]


def _is_oneflows(folder: str, name: str) -> bool:
    is_variable = all(os.path.isfile(os.path.join(folder, name, n)) for n in ("meta", "out"))
    return is_variable or name in _ONEFLOW_FILES
