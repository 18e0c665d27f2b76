"""The formats that can be read and written.

Each format has a module with `sniff(source) -> bool` and `read(source) -> Checkpoint`. To write, it
adds `DTYPES` (those it can hold) and `write(tree, output)`. Other packages register a `Format`
under the entry point group `weightferry.formats`.

The module may also have these, which `Format.hook` finds:

    owns(folder, name)                     whether an entry of an output folder is a part of it
    name_warnings(path, is_folder)         why a loader may miss an output that lies at `path`
    commands_for(structure)                a program that runs such an output, and its commands
    structure_for(source, settings, remarks)   the output's `structure`, where it holds a config
    repaired_format(checkpoint)            the format that `repair` writes, if not the source's own
    write_repaired(checkpoint, tree, output)   where that takes more than `write`; gives notes
"""

import importlib
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from ..common.errors import UsageError, nearest
from ..common.lazy import on_first_use
from ..common.records import Json
from ..tensors.tensor import Tensor
from . import mlx
from .checkpoint import Checkpoint, NameOrder

_metadata = on_first_use("importlib.metadata")


class FileSet(NamedTuple):
    """The files of one output, where it is more than the one that the user names."""

    index_suffix: str = ""  # the output's name is a prefix, and its index has this suffix
    pointers: tuple[str, ...] = ()  # files of a folder that say which checkpoint is the latest
    beside: tuple[str, ...] = ()  # suffixes that may be added to its name
    of_optimizer: tuple[str, ...] = ()  # suffixes that replace its own, for training state
    members: tuple[str, ...] = ()  # of a format that is a folder; the first stands for the data
    fills_folder: bool = False  # any name in its folder may be a tensor's


class Format(NamedTuple):
    """One way in which bytes lie on disk."""

    name: str
    module: str
    convention: str | None  # None: it holds any framework's tensors, and changes none
    suffixes: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    writer: str | None = "write"
    holds_tree: bool = False  # nested dicts and plain values, not only named tensors
    is_folder: bool = False
    in_folder: str = ""  # the weights' name inside a model folder
    shardable: bool = False
    files: FileSet = FileSet()
    conventions_by_suffix: Mapping[str, str] = {}  # where a file's name changes its convention
    # Suffixes of templates that hold a model's code too, each with the one to write in its place.
    written_instead: Mapping[str, str] = {}
    name_order: NameOrder = "declared"
    shares_tensors: bool = True  # False where its users leave tied tensors out
    loaded_by: str = ""  # the framework whose loader reads it, if that has another name
    safe_globals: tuple[str, ...] = ()  # what that loader may be let to import, besides numpy's
    exported_by: str | None = None  # it holds a model's graph, which only this framework can make
    packaged_from: str = ""  # it holds the model of this library's folder, saved with its code
    read_with: tuple[str, str] | None = None  # the module that reading needs, and its extra
    layout: str | None = None  # it holds a model only under this layout's names
    borrowed_suffix: str = ""  # of its files, where that suffix alone means another format
    # Says of a model in the reference's convention whether it suits this format's as it is.
    takes_reference: Callable[[Mapping[str, Tensor]], bool] | None = None
    beside_code: str = ""  # the format in its place beside a written model, with the small files
    has_signature: bool = True  # False where other programs' files start as its own do

    @property
    def implementation(self) -> Any:
        """The module that reads and writes it."""
        return importlib.import_module(self.module, __package__)

    def hook(self, name: str) -> Callable[..., Any] | None:
        """One of the module's optional functions."""
        return getattr(self.implementation, name, None)

    def convention_of(self, file: str) -> str | None:
        """The convention that an output of this name must have."""
        for suffix, convention in self.conventions_by_suffix.items():
            if file.endswith(suffix):
                return convention
        return self.exported_by or self.convention


_SAFETENSORS = Format(
    "safetensors", ".safetensors", "torch", (".safetensors",), ("st",),
    in_folder="model.safetensors", shardable=True, name_order="sorted", shares_tensors=False,
    loaded_by="torch",
)  # fmt: skip
_MLX = _SAFETENSORS._replace(
    name="mlx", convention="mlx", suffixes=(), spellings=(), writer="write_for_mlx",
    takes_reference=mlx.stores_as_torch, borrowed_suffix=".safetensors",
)  # fmt: skip
_TORCH = Format(
    "torch", ".torch", "torch", (".pt", ".pth", ".bin", ".pth.tar"), ("pt", "pytorch", "pth"),
    holds_tree=True, in_folder="pytorch_model.bin", shardable=True,
)  # fmt: skip
_ONEFLOW_FOLDER = FileSet(members=("pickled_data", "snapshot_done", "model.mlir"))
_ONEFLOW = Format(
    "oneflow", ".oneflow", "oneflow", (), ("of", "flow"), holds_tree=True, is_folder=True,
    files=_ONEFLOW_FOLDER,
    safe_globals=("oneflow.Tensor", "oneflow.nn.Parameter", "oneflow._oneflow_internal.dtype",
                  "oneflow.cast", "oneflow.bfloat16"),
)  # fmt: skip
_ONEFLOW_FILE = Format(
    "oneflow-file", ".oneflow", "oneflow", (), ("oneflow1", "oneflow-1.0"), "write_file",
    holds_tree=True, in_folder="model.pth",
)  # fmt: skip
_ONEFLOW_SNAPSHOT = Format(
    "oneflow-snapshot", ".oneflow", "oneflow", writer="write_snapshot", is_folder=True,
    files=_ONEFLOW_FOLDER._replace(fills_folder=True),
)  # fmt: skip
_PADDLE = Format(
    "paddle", ".paddle", "paddle", (".pdparams", ".pdopt"), ("pd", "paddlepaddle", "pdparams"),
    holds_tree=True, in_folder="model_state.pdparams", shardable=True,
    files=FileSet(of_optimizer=(".pdopt", ".pdstates")),
)  # fmt: skip
_TENSORFLOW = Format(
    "tensorflow", ".tensorflow.bundle", "tensorflow", (), ("tf",), in_folder="model.ckpt",
    files=FileSet(index_suffix=".index", pointers=("checkpoint",)), name_order="none",
)  # fmt: skip
_KERAS = Format(
    "keras", ".keras.files", "keras", (".h5", ".hdf5", ".keras"), ("h5",), in_folder="tf_model.h5",
    conventions_by_suffix={".weights.h5": "keras3"}, written_instead={".keras": ".weights.h5"},
    loaded_by="tensorflow", beside_code="keras-subclass",
)  # fmt: skip
_KERAS_SUBCLASS = _KERAS._replace(
    name="keras-subclass", convention="keras_subclass", suffixes=(), spellings=(), beside_code="",
    in_folder="model.weights.h5", borrowed_suffix=".weights.h5", conventions_by_suffix={},
)  # fmt: skip
_NPZ = Format("npz", ".npz", None, (".npz",), ("numpy",), in_folder="model.npz", loaded_by="numpy")
_MINDSPORE = Format(
    "mindspore",
    ".mindspore",
    "mindspore",
    (".ckpt",),
    ("ms",),
    in_folder="model.ckpt",
    has_signature=False,
)
_ONNX = Format(
    "onnx", ".onnx.reader", None, (".onnx",), writer=None, files=FileSet(beside=(".data",)),
    in_folder="model.onnx", name_order="sorted", exported_by="torch", has_signature=False,
)  # fmt: skip
_GGUF = Format(
    "gguf", ".gguf", "gguf", (".gguf",), ("llama.cpp",), in_folder="model.gguf",
    shares_tensors=False, layout="gguf",
)  # fmt: skip
_FLAX = Format(
    "flax", ".flax.msgpack", "flax", (".msgpack",), ("jax", "msgpack", "linen"),
    in_folder="flax_model.msgpack", name_order="sorted", loaded_by="jax", has_signature=False,
)  # fmt: skip
_ORBAX = Format(
    "orbax", ".flax.orbax", "flax", is_folder=True, name_order="sorted", loaded_by="jax",
    read_with=("tensorstore", "orbax"),
    files=FileSet(members=("_METADATA", "_CHECKPOINT_METADATA", "commit_success.txt"),
                  fills_folder=True),
)  # fmt: skip
_NNX = _ORBAX._replace(name="nnx", convention="nnx", writer="write_nnx", beside_code="nnx")

# In sniffing order: formats with a signature come before those without one.
BUILT_IN = (_SAFETENSORS, _MLX, _TORCH, _ONEFLOW, _ONEFLOW_FILE, _ONEFLOW_SNAPSHOT, _PADDLE,
            _TENSORFLOW, _KERAS, _KERAS_SUBCLASS, _NPZ, _GGUF, _FLAX, _ORBAX, _NNX, _MINDSPORE,
            _ONNX)  # fmt: skip


# These are only written. Read, they are files of the formats above.
PACKAGES = (
    Format("keras-archive", ".keras.files", "keras3", (".keras",), writer=None,
           packaged_from="kerashub", loaded_by="tensorflow"),
    Format("savedmodel", ".tensorflow.bundle", "keras3", (), ("saved_model", "saved-model"), None,
           is_folder=True, packaged_from="kerashub", loaded_by="tensorflow",
           files=FileSet(members=("saved_model.pb", "variables", "assets", "fingerprint.pb"))),
)  # fmt: skip
# What `mappings list` tries for a model, as values of --to.
USUAL_TARGETS = (
    "hf",
    "paddle",
    "keras",
    "kerashub",
    "flax",
    "mindspore",
    "oneflow",
    "gguf",
    "onnx",
)


class LibraryFolder(NamedTuple):
    """A model's folder as one library opens it: weights, a config and a tokenizer."""

    spellings: tuple[str, ...]  # for --to; the first is its name
    layout: str
    format: Format
    needs_layout: bool = False  # it cannot hold a model under the source's names
    serves: str = ""  # the format whose folders become this library's, where it has the model


LIBRARY_FOLDERS = (
    LibraryFolder(("hf", "huggingface", "transformers"), "transformers", _SAFETENSORS),
    LibraryFolder(
        ("kerashub", "keras-hub", "keras_hub"),
        "kerashub",
        _KERAS._replace(in_folder="model.weights.h5", convention="keras3"),
        needs_layout=True,
        serves="keras",
    ),
    LibraryFolder(
        ("mindone",),
        "mindone-folder",
        _SAFETENSORS._replace(convention="mindone"),
        needs_layout=True,
        serves="mindspore",
    ),
)


def library_folder(to: str | None) -> LibraryFolder | None:
    """The one that --to asks for, if any."""
    word = (to or "").strip().lower().lstrip(".")
    return next(
        (library_folder for library_folder in LIBRARY_FOLDERS if word in library_folder.spellings),
        None,
    )


@cache
def _plugged_in() -> tuple[Format, ...]:
    return tuple(point.load() for point in _metadata.entry_points(group="weightferry.formats"))


def formats() -> Iterator[Format]:
    """Looking for entry points is slow, so it waits until the built-in formats have run out."""
    yield from BUILT_IN
    yield from _plugged_in()


def by_name(word: str) -> Format:
    """The format that --to names, in any of its spellings."""
    word = word.strip().lower().lstrip(".")
    if folder := library_folder(word):
        return folder.format
    for format in chain(PACKAGES, formats()):
        if word in (format.name, *format.spellings):
            return format
    names = _names()
    raise UsageError(
        f"'{word}' is not a format.", f"{nearest(word, names)}Use one of {', '.join(names)}."
    )


def listing() -> list[Json]:
    """Each format as `list_formats` gives it."""
    folders = [
        library_folder.format._replace(
            name=library_folder.spellings[0], suffixes=(), spellings=library_folder.spellings[1:]
        )
        for library_folder in LIBRARY_FOLDERS
    ]
    return [
        {
            "name": format.name,
            "spellings": list(format.spellings),
            "suffixes": list(format.suffixes),
            "convention": format.convention,
            "is_folder": output_name("", format.name) == "/",
        }
        for format in (*formats(), *folders, *PACKAGES)
    ]


def suffix_tells(path: str) -> bool:
    """Whether a path's suffix belongs to just one built-in format."""
    return not path.lower().endswith(".ckpt") and any(
        path.lower().endswith(format.suffixes) for format in BUILT_IN
    )


def output_name(stem: str, to: str, like: str | None = None) -> str:
    """A usual name for an output. It ends in a slash for a folder."""
    format = by_name(to)
    if library_folder(to) or format.is_folder or format.files.index_suffix:
        return f"{stem}/"
    # Where the name tells the convention, the output is named as its template is.
    for suffix in (*format.conventions_by_suffix, *format.written_instead):
        if like and like.endswith(suffix):
            return stem + format.written_instead.get(suffix, suffix)
    return stem + next(iter(format.suffixes), format.borrowed_suffix or ".of")


def by_suffix(path: str) -> Format:
    """The format that an output's name tells."""
    if path.lower().endswith(".ckpt"):
        raise UsageError(
            f"{path}: MindSpore, TensorFlow and Lightning all use the suffix .ckpt.",
            "Add --to mindspore, --to tensorflow or --to torch.",
        )
    for format in formats():
        if format.suffixes and path.lower().endswith(format.suffixes):
            return format
    raise UsageError(
        f"{path}: its name does not tell which format to write.",
        f"Add --to with one of {', '.join(_names())}.",
    )


def is_a_package(path: str) -> bool:
    """Return whether a path holds a model that its framework saved whole, with its code."""
    return any(
        os.path.isfile(os.path.join(path, format.files.members[0]))
        if format.is_folder
        else path.endswith(format.suffixes)
        for format in PACKAGES
    )


def folder_serving(format: Format) -> LibraryFolder | None:
    """The library that a folder in this format is written for, if that has the model."""
    return next((folder for folder in LIBRARY_FOLDERS if folder.serves == format.name), None)


def folder_holding(checkpoint: Checkpoint) -> LibraryFolder | None:
    """The library whose folder a checkpoint is, where its format alone does not tell that."""
    if checkpoint.convention == "mindone":
        return library_folder("mindone")
    is_preset = checkpoint.owns_folder and "registered_name" in checkpoint.config
    return library_folder("kerashub") if is_preset else None


def _names() -> list[str]:
    return [
        *(known.name for known in formats()),
        *(library_folder.spellings[0] for library_folder in LIBRARY_FOLDERS),
        *(package.name for package in PACKAGES),
    ]


def for_output(path: str, to: str | None) -> Format:
    """The format that --to names, or else the one that the path's suffix tells."""
    format = by_name(to) if to else by_suffix(path)
    for package in PACKAGES:
        if package.suffixes and path.lower().endswith(package.suffixes):
            if format.module != package.module:
                raise UsageError(
                    f"{path}: that is the suffix of {package.name}.", "Leave out --to."
                )
            return package
    return format


def names_with(trait: Callable[[Format], object]) -> list[str]:
    """The built-in formats that have something, for a message."""
    return [format.name for format in BUILT_IN if trait(format)]


def tells_format(path: str) -> bool:
    """Whether `by_suffix` has an answer."""
    try:
        by_suffix(path)
    except UsageError:
        return False
    return True
