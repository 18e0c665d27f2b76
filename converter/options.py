"""The one options object, which the command, the function and the HTTP form all fill.

Only the front doors, `commands` and `batches` see it whole. `commands/requests.py` splits it.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .common.errors import UsageError, nearest
from .common.records import Json
from .common.remarks import accepted_codes
from .common.text import parse_size
from .formats.registry import BUILT_IN

# The tasks that `--help` groups the options by, in its order.
TASKS = {
    "output": "writing the output",
    "source": "choosing what to read",
    "mapping": "choosing the mapping",
    "names": "changing names and values",
    "answers": "answering questions about a layer",
    "port": "porting your own model",
    "training": "resuming training",
    "plan": "keeping and reusing the plan",
    "check": "running the models, and verifying",
}

# What concerns a source and its model alone.
FOR_RECORDING = (
    "select", "mask", "no_fold", "dequantize", "merge_lora", "dtype", "source_convention", "set",
    "mapping", "harmless", "strip_prefix", "drop", "expect_commit", "source_model", "model_args",
    "inputs", "input_shape", "seed", "device", "compute_dtype", "sequence_length", "force",
    "text", "image", "audio",
)  # fmt: skip

_FORMATS = [format.name for format in BUILT_IN if "-" not in format.name]


def _option(default: Any, task: str, metavar: str, help: str, local: bool = False) -> Any:
    metadata = {"task": task, "metavar": metavar, "help": help}
    return field(default=default, metadata={**metadata, "local": True} if local else metadata)


@dataclass(frozen=True)
class Options:
    """Repeatable options take one string or several; `NAME=VALUE` ones also take a dict.

    An option marked `local` names something on this machine, so the service does not take it.
    """

    to: str | None = _option(
        None,
        "output",
        "FORMAT",
        f"one of {', '.join(_FORMATS)}, hf (default: from DST's suffix)",
    )
    mapping: str = _option(
        "auto",
        "mapping",
        "auto|kinds|none|ARCH|FILE",
        "how names and values change; kinds keeps the names, and none the values too",
    )
    layout: str | None = _option(
        None, "mapping", "NAME", "whose names to write (see `mappings list`)"
    )
    select: str | None = _option(
        None,
        "source",
        "KEY",
        "a path into a nested checkpoint, such as GAN/generator; . is everything",
    )
    strip_prefix: tuple[str, ...] = _option(
        (), "names", "P", "remove P from the start of source names"
    )
    add_prefix: str | None = _option(None, "names", "P", "put P before every output name")
    drop: tuple[str, ...] = _option((), "names", "GLOB", "leave tensors out")
    rename: tuple[str, ...] = _option(
        (), "names", "OLD=NEW", "replace whole words of names, or whole names with * in OLD"
    )
    transpose: tuple[str, ...] = _option(
        (), "answers", "GLOB", "write matrices as the transpose of the source's"
    )
    keep: tuple[str, ...] = _option((), "answers", "GLOB", "carry tensors over as they are")
    kind: tuple[str, ...] = _option(
        (), "answers", "GLOB=KIND", "say what a layer is, such as embedding or linear"
    )
    flatten: tuple[str, ...] = _option(
        (), "answers", "GLOB=CHANNELS", "a linear layer reads a flattened image of so many channels"
    )
    set: tuple[str, ...] = _option(
        (),
        "mapping",
        "NAME=VALUE",
        "a size or setting that the shapes do not tell, such as heads=12",
    )
    source_convention: str | None = _option(
        None, "source", "FRAMEWORK", "whose way round the source's tensors are, if not its format's"
    )
    mask: str | None = _option(
        None, "source", "FILE", "pruning masks to multiply into the weights", local=True
    )
    no_fold: bool = _option(
        False, "source", "", "keep the parts of pruned and normalised weights as they are stored"
    )
    dtype: str | None = _option(None, "output", "DTYPE", "cast floating-point tensors")
    allow_overflow: bool = _option(False, "output", "", "let a cast overflow instead of stopping")
    max_shard_size: str | None = _option(
        None, "output", "SIZE", "cut the output into shards with an index, such as 5GB"
    )
    expect_commit: str | None = _option(
        None, "source", "SHA", "warn unless the run's .commit marker is this one"
    )
    verify: bool = _option(
        False, "check", "", "check the output afterwards, as `weightferry verify` does"
    )
    level: str | None = _option(
        None,
        "check",
        "weights|load|forward",
        "how far to check (default: as far as this machine can)",
    )
    device: str = _option("auto", "check", "auto|cpu|cuda[:N]", "where the models run")
    source_model: str | None = _option(
        None, "check", "FILE.py:FUNCTION", "builds the source's model; or LIBRARY:NAME", local=True
    )
    target_model: str | None = _option(
        None,
        "check",
        "FILE.py:FUNCTION",
        "builds the target's model; with both, they decide the mapping",
        local=True,
    )
    inputs: str | None = _option(
        None,
        "check",
        "FILE.npz",
        "the arrays to feed, as the source's model takes them",
        local=True,
    )
    input_shape: str | None = _option(
        None, "check", "2x3x32x32", "the shape of a random input for your own model"
    )
    rtol: str | None = _option(
        None, "check", "R", "relative tolerance of the forward check (default: by dtype)"
    )
    atol: str | None = _option(
        None, "check", "A", "its tolerance as a share of each layer's largest value"
    )
    seed: str = _option("0", "check", "N", "the seed of the random inputs")
    dry_run: bool = _option(False, "output", "", "print the plan and write nothing")
    force: bool = _option(
        False, "output", "", "allow replacing what lies at an output's path", local=True
    )
    # New options go last: programs may pass the earlier ones by position.
    like: str | None = _option(
        None,
        "port",
        "TEMPLATE",
        "a fresh save of the target's model, whose names, shapes and dtypes to write",
        local=True,
    )
    pair: tuple[str, ...] = _option((), "port", "SRC=DST", "say which layer becomes which")
    reinit: tuple[str, ...] = _option((), "port", "GLOB", "take these tensors from the template")
    fused: tuple[str, ...] = _option(
        (), "port", "GLOB=HEADS", "a fused layer's q, k and v alternate by so many heads"
    )
    unflatten: tuple[str, ...] = _option(
        (),
        "answers",
        "GLOB=CHANNELS",
        "a linear layer's output becomes an image of so many channels",
    )
    with_optimizer: bool = _option(
        False, "training", "", "carry the optimizer's state, the scheduler's position and the epoch"
    )
    optimizer: str | None = _option(
        None, "training", "FILE", "the source's optimizer state, if it was saved apart", local=True
    )
    fsync: bool = _option(False, "output", "", "wait until the output is on the disk")
    resize: tuple[str, ...] = _option(
        (), "port", "GLOB", "cut or pad these layers' rows to the template's number"
    )
    axes: tuple[str, ...] = _option(
        (),
        "answers",
        "GLOB=ORDER",
        "reorder the axes of a tensor that is in no layer, as in w=2,3,1,0",
    )
    harmless: tuple[str, ...] = _option(
        (), "mapping", "KEY", "a key of the config that changes nothing that the model computes"
    )
    plan: str | None = _option(
        None, "plan", "FILE", "follow a saved plan, with no need for its flags", local=True
    )
    save_plan: str | None = _option(
        None, "plan", "FILE", "write the plan as JSON, also on a dry run", local=True
    )
    model_args: tuple[str, ...] = _option(
        (),
        "check",
        "NAME=VALUE",
        "an argument for both models, or as source.NAME or target.NAME for one",
        local=True,
    )
    dequantize: bool = _option(
        False, "source", "", "read quantised and sparse weights as plain ones, in --dtype if given"
    )
    merge_lora: str | None = _option(
        None, "source", "ADAPTER", "merge this LoRA adapter into the weights", local=True
    )

    reference: str | None = _option(
        None, "check", "FILE.wfref", "check against what `record` stored of the source", local=True
    )
    compute_dtype: str | None = _option(
        None, "check", "DTYPE", "float32, or bfloat16 or float16 to halve a model's memory"
    )
    sequence_length: str | None = _option(
        None, "check", "N", "of the longest input (default: past a window or a rotary range)"
    )
    accept: tuple[str, ...] = _option(
        (), "output", "CODE", "write the output although the remark of this code would stop it"
    )
    select_template: str | None = _option(
        None, "port", "KEY", "which model to take, where the template holds several"
    )
    outputs: tuple[str, ...] = _option(
        (),
        "check",
        "NAME[=NAME]",
        "compare only this output, or pair it with the target's so named",
    )
    text: tuple[str, ...] = _option(
        (), "check", "TEXT", "a sample for both tokenizers and models, beside the built-in ones"
    )
    image: tuple[str, ...] = _option(
        (), "check", "FILE", "a picture for both preprocessors and models", local=True
    )
    audio: tuple[str, ...] = _option(
        (), "check", "FILE", "a recording for both preprocessors and models", local=True
    )

    def __post_init__(self) -> None:
        for name, option in self.__dataclass_fields__.items():
            value, default = getattr(self, name), option.default
            if value is not default:
                normal = default if value is None else _normal(name, default, value)
                object.__setattr__(self, name, normal)
        if self.accept:
            object.__setattr__(self, "accept", accepted_codes(self.accept))

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Options:
        """From names as a user spells them, with dashes or underscores."""
        known = cls.__dataclass_fields__
        named = {name.replace("-", "_"): value for name, value in values.items()}
        for name in named:
            if name not in known:
                raise UsageError(
                    f"'{name}' is not an option.",
                    f"{nearest(name, list(known))}The options are {', '.join(known)}.",
                )
        return cls(**named)

    def changes(self) -> Json:
        """The options that differ from their defaults."""
        return {name: own for name, own in vars(self).items() if own != getattr(Options, name)}

    def each(self, name: str) -> tuple[str, ...]:
        """An option's values, whether or not it is repeatable."""
        value = getattr(self, name) or ()
        return (value,) if isinstance(value, str) else value

    def pairs(self, name: str) -> list[tuple[str, str]]:
        """The entries of a `LEFT=RIGHT` option."""
        pairs = [entry.partition("=") for entry in getattr(self, name)]
        for left, equals, _ in pairs:
            if not left or not equals:
                shape = self.__dataclass_fields__[name].metadata["metavar"]
                raise UsageError(f"--{name} {left}{equals}: it is incomplete.", f"Write {shape}.")
        return [(left, right) for left, _, right in pairs]

    def number(self, name: str) -> float | None:
        """A numeric option's value, if it is given."""
        return None if getattr(self, name) is None else non_negative(name, getattr(self, name))

    @property
    def asks_for_a_check(self) -> bool:
        """Whether a conversion is to verify its output."""
        return bool(self.verify or self.level or self.reference)

    @property
    def shard_bytes(self) -> int | None:
        """--max-shard-size in bytes."""
        if self.max_shard_size is None:
            return None
        if not (size := parse_size(self.max_shard_size)):
            raise UsageError(
                f"--max-shard-size {self.max_shard_size}: it is not a size.",
                "Write it like 500MB, 2GiB or 1000000.",
            )
        return size


def non_negative(name: str, value: float | str) -> float:
    """The value of the flag `name`, which must be a finite number, zero or more."""
    try:
        if 0 <= float(value) < float("inf"):
            return float(value)
    except ValueError:
        pass
    raise UsageError(f"--{name} {value}: it must be a number, zero or more.")


_TRUTH = {"true": True, "1": True, "yes": True, "on": True,
          "false": False, "0": False, "no": False, "off": False, "": False}  # fmt: skip


def _normal(name: str, default: Any, value: Any) -> Any:
    if isinstance(default, bool):
        if (truth := _TRUTH.get(str(value).strip().lower())) is None:
            raise UsageError(f"{name} is '{value}'.", "Write true or false.")
        return truth
    if isinstance(default, tuple):
        if isinstance(value, Mapping):
            return tuple(f"{left}={right}" for left, right in value.items())
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(map(str, value if several else [value]))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
