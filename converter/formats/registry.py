"""The formats that can be read and written.

An adapter is a module with `sniff(source) -> bool` and `read(source) -> Checkpoint`. To write, it
adds `DTYPES` (those it can hold) and `write(tree, output)`. Other packages register a `Format`
under the entry point group `weightferry.formats`.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from ..core.errors import UsageError, nearest


class Format(NamedTuple):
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

    @property
    def adapter(self) -> Any:
        return importlib.import_module(self.module, __package__)


# In sniffing order: formats with a signature come before those without one.
BUILT_IN = (
    Format(
        "safetensors",
        ".safetensors",
        "torch",
        (".safetensors",),
        ("st",),
        in_folder="model.safetensors",
        shardable=True,
    ),
    Format(
        "torch",
        ".torch",
        "torch",
        (".pt", ".pth", ".bin", ".pth.tar"),
        ("pt", "pytorch", "pth"),
        holds_tree=True,
        in_folder="pytorch_model.bin",
        shardable=True,
    ),
    Format("oneflow", ".oneflow", "oneflow", (), ("of", "flow"), holds_tree=True, is_folder=True),
    Format(
        "oneflow-file",
        ".oneflow",
        "oneflow",
        (),
        ("oneflow1", "oneflow-1.0"),
        "write_file",
        holds_tree=True,
    ),
    Format("oneflow-snapshot", ".oneflow", "oneflow", (), (), "write_snapshot", is_folder=True),
    Format(
        "paddle",
        ".paddle",
        "paddle",
        (".pdparams", ".pdopt"),
        ("pd", "paddlepaddle", "pdparams"),
        holds_tree=True,
        in_folder="model_state.pdparams",
        shardable=True,
    ),
    Format("tensorflow", ".tensorflow", "tensorflow", (), ("tf",), in_folder="model.ckpt"),
    Format(
        "keras", ".keras", "keras", (".h5", ".hdf5", ".keras"), ("h5",), in_folder="tf_model.h5"
    ),
    Format("npz", ".npz", None, (".npz",), ("numpy",), in_folder="model.npz"),
    Format("mindspore", ".mindspore", "mindspore", (".ckpt",), ("ms",), in_folder="model.ckpt"),
    Format("onnx", ".onnx", None, (".onnx",), (), None),
)
HUB_SPELLINGS = ("hf", "huggingface", "transformers")  # a safetensors folder with its config


@cache
def _plugged_in() -> tuple[Format, ...]:
    from importlib.metadata import entry_points

    return tuple(point.load() for point in entry_points(group="weightferry.formats"))


def formats() -> Iterator[Format]:
    """Looking for entry points is slow, so it waits until the built-in formats have run out."""
    yield from BUILT_IN
    yield from _plugged_in()


def by_name(word: str) -> Format:
    word = word.strip().lower().lstrip(".")
    for format in formats():
        if word in (format.name, *format.spellings):
            return format
    if word in HUB_SPELLINGS:
        return by_name("safetensors")
    names = [format.name for format in formats()]
    raise UsageError(
        f"'{word}' is not a format.", f"{nearest(word, names)}Use one of {', '.join(names)}, hf."
    )


def listing() -> list[dict[str, Any]]:
    hub = by_name("safetensors")._replace(
        name="hf", suffixes=(), spellings=HUB_SPELLINGS[1:], is_folder=True
    )
    return [
        {
            "name": format.name,
            "spellings": list(format.spellings),
            "suffixes": list(format.suffixes),
            "convention": format.convention,
            "is_folder": output_name("", format.name) == "/",
        }
        for format in (*formats(), hub)
    ]


def suffix_tells(path: str) -> bool:
    return not path.lower().endswith(".ckpt") and any(
        path.lower().endswith(format.suffixes) for format in BUILT_IN
    )


def output_name(stem: str, to: str, like: str | None = None) -> str:
    format = by_name(to)
    if to.strip().lower() in HUB_SPELLINGS or format.is_folder or format.name == "tensorflow":
        return f"{stem}/"
    if format.name == "keras" and (like or "").endswith((".weights.h5", ".keras")):
        return f"{stem}.weights.h5"  # Keras 3 tells the two kinds of file by their names
    return stem + next(iter(format.suffixes), ".of")


def by_suffix(path: str) -> Format:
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
        f"Add --to with one of {', '.join(format.name for format in formats())}, hf.",
    )
