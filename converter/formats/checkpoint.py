"""What a reader returns."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypeAlias

from ..common.errors import SourceError
from ..common.json_data import json_value
from ..common.records import Config, Json, frozen
from ..common.remarks import Code, Remark
from ..common.stamps import Stamps
from ..storage.folders import Folder, MadeFile, Overlaid
from ..tensors.blobs import Blob, json_file
from ..tensors.tensor import Tensor
from ..tensors.values import Value
from . import config_claims, config_types

# How a file lists its tensors: as the model declares them, perhaps sorted, or in no telling order.
NameOrder: TypeAlias = Literal["declared", "sorted", "none"]
# The remedy for one rank's share of a model.
JOIN_THEM = (
    "Name the folder that holds all ranks, or join them with the tool that saved them. "
    "--mapping none converts one as it is."
)


class Selection(NamedTuple):
    """The part of a checkpoint that is worked on."""

    key: str  # as --select would spell it
    node: Any
    tensors: dict[str, Tensor]
    others: dict[str, str]  # what the checkpoint holds besides, and why it is left out


class Restored(NamedTuple):
    """A model's tensors as ordinary layers, where its file stores some in a form of its own."""

    values: dict[str, Value]
    convention: str
    kinds: Mapping[str, str] = frozen({})  # of the layers of some tensors
    remarks: Sequence[Remark] = ()
    asked_settings: Sequence[str] = ()
    left_out: Mapping[str, str] = frozen({})  # why some stored tensors are no weights


class Checkpoint:
    """A tree of lazy tensors, and what its files say about them."""

    def __init__(self, format: str, tree: Any, convention: str | None) -> None:
        self.format = format
        self.tree = tree
        self.model: Selection | None = None  # where the format itself tells which part that is
        self.other_models: dict[str, Selection] = {}  # by --select's key, such as averaged weights
        self.convention = convention  # None where the container does not tell
        self.usual_convention: str | None = None  # where it only suggests one
        self.assumed_convention: str | None = None  # where nothing else tells either
        self.name_order: NameOrder = "declared"
        self.config_names: Sequence[str] = ()  # what a config beside it may be called
        self.label = ""
        self.file_name = ""  # of the weights or their index, inside `folder`
        self.folder: Folder | None = None  # where a config and a tokenizer would lie
        # For a format that holds a config and a tokenizer itself: those, as a folder's files.
        self.embedded: dict[str, MadeFile] = {}
        self.is_folder = False  # the user named that folder, not one file in it
        self.reads: Stamps = {}  # every file that was opened or looked for
        self.paths: list[str] = []  # what the framework's own loader would be given
        self.code: set[str] = set()  # what an unrestricted unpickler would import
        self.metadata: dict[str, str] = {}
        self.provenance: dict[str, str] = {}
        self.run_config: Blob | None = None  # the file that `provenance` names
        self.remarks: list[Remark] = []
        self.lost_tokenizer: Remark | None = None  # why a folder cannot have the one that it holds
        self.part = ""  # why it is only one rank's share of a model
        # The folder is this model's, so the files beside the weights are too, and no other's.
        self.owns_folder = False
        self.invalid_config = ""  # what is wrong with the config beside it, once that is read
        # By stored name: why a tensor is no weight, and a name that shows its layer and role.
        self.training_state: dict[str, str] = {}
        self.readable_names: dict[str, str] = {}
        # By stored or readable name: that of a composite layer's tensor, in a layer of its own.
        self.part_names: dict[str, str] = {}
        # Makes ordinary layers of the stored values, given the settings from --set.
        self.restore: Callable[[dict[str, Value], Config], Restored] | None = None
        # Tensors that are stored twice, with their first names; None where several could be that.
        self.copies: dict[str, str | None] = {}
        # The framework's own name for a tensor, such as Paddle's linear_0.w_0.
        self.own_names: dict[Tensor, str] = {}
        self.names_parameters = False  # an own name belongs to one parameter, and tells its class
        self.layer_names: list[str] = []  # where the file lists layers, those with no weights too
        # By a wrapper or an inner model: where a file that numbers its layers keeps what it holds.
        self.numbered_places: dict[str, str] = {}
        # Format-specific: what the writer of the same format needs to keep the file's shape.
        self.structure: Any = None

    @cached_property
    def config(self) -> Json:
        """The model's settings, from a config file beside the weights."""
        for name in self.config_names:
            if self.folder and (blob := self.folder.file(name)):
                try:
                    config = config_types.checked(
                        json_value(blob.read_all(), blob.label), blob.label
                    )
                except SourceError as error:
                    # It may be some other program's file, so it does not stop the conversion.
                    self._ignore(blob.label, error.problem.removeprefix(f"{blob.label}: ")[:-1])
                    continue
                return config_claims.as_read(config)
        return {}

    def own_file(self, path: str) -> Blob | None:
        """Return a file of the model's folder. Beside a lone file, it may be a stranger's."""
        return (
            self.folder.file(path) if self.folder and (self.owns_folder or self.is_folder) else None
        )

    def change_files(self, files: Mapping[str, MadeFile]) -> None:
        """Have other small files lie beside the weights, for all that reads or copies them."""
        self.folder = Overlaid(self.folder, files)

    def change_config(self, config: Json) -> None:
        """For a view under which the stored config would be untrue."""
        if config != self.config:
            self.config = config
            if self.folder and self.folder.file("config.json"):
                self.change_files({"config.json": partial(json_file, "config.json", config)})

    def _ignore(self, label: str, problem: str) -> None:
        self.invalid_config = self.invalid_config or f"{label}: {problem}"
        if self.owns_folder:
            self.remarks.append(damaged_file(label, problem))
        else:
            self.remarks.append(Remark(Code.SOURCE, f"{label} is ignored: {problem}.", [label]))


def damaged_file(label: str, problem: str) -> Remark:
    """Return the remark on a model's config or tokenizer file that cannot be read."""
    text = f"{label} cannot be used: {problem}."
    remedy = "Get a whole copy of that file, or correct it."
    return Remark(Code.DAMAGED_FILE, text, [label], remedy, without_config="warning")
