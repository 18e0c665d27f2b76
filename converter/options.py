"""The one options object, which the command, the function and the HTTP form all fill.

Only the front doors, `commands` and `batches` see it whole. `commands/requests.py` splits it.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from enum import Flag, auto
from typing import Any, NamedTuple

from .common.errors import UsageError, nearest
from .common.records import Json
from .common.remarks import accepted_codes
from .common.text import parse_size
from .formats.known_formats import BUILT_IN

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
    "backward": "checking that the models train alike",
}


_FORMATS = [format.name for format in BUILT_IN if "-" not in format.name]


class Trait(Flag):
    """What the commands need to know about an option."""

    LOCAL = auto()  # names something on this machine, so the service takes no text for it
    INPUT_FILE = auto()  # names a file to read, and so is also LOCAL
    UPLOAD = auto()  # the service takes it as an uploaded file
    RECORD = auto()  # `record` takes it
    LEARN = auto()  # `mappings learn` takes it
    NO_INFER = auto()  # `mappings infer` does not take it
    NO_VERIFY = auto()  # the `verify` command that a conversion suggests leaves it out
    MODEL = auto()  # has an effect only if a model is built
    PROOF = auto()  # has an effect only if two models are compared
    RECORDED = auto()  # has no effect beside --reference, which holds the source's run
    KEPT = auto()  # says what the source is, so a reference keeps it for later checks
    TEMPLATE = auto()  # needs a template
    MAPS = auto()  # states the mapping, so that two models do not search for one
    FIXED = auto()  # a saved plan holds its effect, so beside --plan it cannot be changed
    REUSED = auto()  # a saved plan applies it again, unless the user gives another value
    PLAN_FILE = auto()  # a saved plan stores its path, relative to the plan's folder
    NO_EFFECT = auto()  # changes no byte of the output, so a batch does not convert again for it


(LOCAL, INPUT_FILE, UPLOAD, RECORD, LEARN, NO_INFER, NO_VERIFY, MODEL, PROOF,
 RECORDED, KEPT, TEMPLATE, MAPS, FIXED, REUSED, PLAN_FILE, NO_EFFECT) = Trait  # fmt: skip
_NONE = Trait(0)


class _TaskOptions(NamedTuple):
    """Makes the options of one of the TASKS."""

    task: str

    def one(self, metavar: str, traits: Trait = _NONE, default: Any = None, *, help: str) -> Any:
        """Return an option that takes one value."""
        about = {"task": self.task, "metavar": metavar, "help": help, "traits": traits}
        for_service = {"local": bool(traits & (LOCAL | INPUT_FILE)), "upload": UPLOAD in traits}
        return field(default=default, metadata={**about, **for_service})

    def many(self, metavar: str, traits: Trait = _NONE, *, help: str) -> Any:
        """Return an option that may be repeated."""
        return self.one(metavar, traits, (), help=help)

    def switch(self, traits: Trait = _NONE, *, help: str) -> Any:
        """Return an option that takes no value."""
        return self.one("", traits, False, help=help)


_OUTPUT, _SOURCE, _MAPPING, _NAMES, _ANSWERS, _PORT, _TRAINING, _PLAN, _CHECK, _BACKWARD = map(
    _TaskOptions, TASKS
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Repeatable options take one string or several; `NAME=VALUE` ones also take a dict."""

    # fmt: off
    # Writing the output
    to: str | None = _OUTPUT.one("FORMAT", LEARN | NO_INFER | NO_VERIFY,
        help=f"one of {', '.join(_FORMATS)}, hf (default: from DST's suffix)")
    dtype: str | None = _OUTPUT.one("DTYPE", RECORD | NO_INFER | FIXED,
        help="cast floating-point tensors")
    allow_overflow: bool = _OUTPUT.switch(NO_INFER | FIXED,
        help="let a cast overflow instead of stopping")
    max_shard_size: str | None = _OUTPUT.one("SIZE", NO_INFER | NO_VERIFY | REUSED,
        help="cut the output into shards with an index, such as 5GB")
    dry_run: bool = _OUTPUT.switch(NO_INFER | NO_VERIFY | NO_EFFECT,
        help="print the plan and write nothing")
    force: bool = _OUTPUT.switch(LOCAL | RECORD | LEARN | NO_VERIFY | NO_EFFECT,
        help="allow replacing an existing output")
    write_model: bool = _OUTPUT.switch(NO_INFER | NO_VERIFY,
        help="also write the model's code for the target, as model.py, and prove the pair")
    fsync: bool = _OUTPUT.switch(NO_INFER | NO_VERIFY | NO_EFFECT,
        help="wait until the output is on the disk")
    accept: tuple[str, ...] = _OUTPUT.many("CODE", LEARN | NO_VERIFY | REUSED,
        help="write the output although the remark of this code would stop it")

    # Choosing what to read
    select: str | None = _SOURCE.one("KEY", RECORD | LEARN | REUSED,
        help="a path into a nested checkpoint, such as GAN/generator; . is everything")
    source_convention: str | None = _SOURCE.one("FRAMEWORK", RECORD | LEARN | KEPT | FIXED,
        help="whose way round the source's tensors are, if not its format's")
    mask: str | None = _SOURCE.one("FILE", INPUT_FILE | UPLOAD | RECORD | NO_INFER | PLAN_FILE,
        help="pruning masks to multiply into the weights")
    no_fold: bool = _SOURCE.switch(RECORD | FIXED,
        help="keep the parts of pruned and normalised weights as they are stored")
    stream: bool = _SOURCE.switch(LOCAL | NO_INFER | NO_VERIFY | NO_EFFECT,
        help="convert a hub's shards while they arrive, and keep none of them")
    expect_commit: str | None = _SOURCE.one("SHA", RECORD | NO_INFER,
        help="warn unless the run's .commit marker is this one")
    dequantize: bool = _SOURCE.switch(RECORD | LEARN | FIXED | REUSED,
        help="read quantised and sparse weights as plain ones, in --dtype if given")
    merge_lora: str | None = _SOURCE.one(
        "ADAPTER", INPUT_FILE | UPLOAD | RECORD | LEARN | PLAN_FILE,
        help="merge this LoRA adapter into the weights")

    # Choosing the mapping
    mapping: str = _MAPPING.one(
        "auto|kinds|none|ARCH|FILE", UPLOAD | RECORD | NO_INFER | KEPT | FIXED | PLAN_FILE,
        default="auto",
        help="how names and values change; kinds keeps the names, and none the values too")
    layout: str | None = _MAPPING.one("NAME", NO_INFER | MAPS | FIXED,
        help="whose names to write (see `mappings list`)")
    set: tuple[str, ...] = _MAPPING.many("NAME=VALUE", RECORD | KEPT | FIXED,
        help="a size or setting that the shapes do not tell, such as heads=12")
    harmless: tuple[str, ...] = _MAPPING.many("KEY", RECORD | KEPT | REUSED,
        help="a key of the config that changes nothing that the model computes")

    # Changing names and values
    strip_prefix: tuple[str, ...] = _NAMES.many("P", RECORD | FIXED,
        help="remove P from the start of source names")
    add_prefix: str | None = _NAMES.one("P", NO_INFER | MAPS | FIXED,
        help="put P before every output name")
    drop: tuple[str, ...] = _NAMES.many("GLOB", RECORD | LEARN | FIXED, help="leave tensors out")
    rename: tuple[str, ...] = _NAMES.many("OLD=NEW", MAPS | FIXED,
        help="replace whole words of names, or whole names with * in OLD")

    # Answering questions about a layer
    transpose: tuple[str, ...] = _ANSWERS.many("GLOB", MAPS | FIXED,
        help="write matrices as the transpose of the source's")
    keep: tuple[str, ...] = _ANSWERS.many("GLOB", MAPS | FIXED,
        help="carry tensors over as they are")
    kind: tuple[str, ...] = _ANSWERS.many("GLOB=KIND", MAPS | FIXED,
        help="say what a layer is, such as embedding or linear")
    flatten: tuple[str, ...] = _ANSWERS.many("GLOB=CHANNELS", MAPS | FIXED,
        help="a linear layer reads a flattened image of so many channels")
    unflatten: tuple[str, ...] = _ANSWERS.many("GLOB=CHANNELS", MAPS | FIXED,
        help="a linear layer's output becomes an image of so many channels")
    axes: tuple[str, ...] = _ANSWERS.many("GLOB=ORDER", MAPS | FIXED,
        help="reorder the axes of a tensor that is in no layer, as in w=2,3,1,0")

    # Porting your own model
    like: str | None = _PORT.one("TEMPLATE", INPUT_FILE | UPLOAD | LEARN | NO_INFER | PLAN_FILE,
        help="a fresh save of the target's model, whose names, shapes and dtypes to write")
    pair: tuple[str, ...] = _PORT.many("SRC=DST", LEARN | TEMPLATE | FIXED,
        help="say which layer becomes which")
    reinit: tuple[str, ...] = _PORT.many("GLOB", TEMPLATE | FIXED,
        help="take these tensors from the template")
    fused: tuple[str, ...] = _PORT.many("GLOB=HEADS", TEMPLATE | FIXED,
        help="a fused layer's q, k and v alternate by so many heads")
    resize: tuple[str, ...] = _PORT.many("GLOB", TEMPLATE | FIXED,
        help="cut or pad these layers' rows to the template's number")
    select_template: str | None = _PORT.one("KEY", REUSED,
        help="which model to take, where the template holds several")

    # Resuming training
    with_optimizer: bool = _TRAINING.switch(NO_INFER | NO_VERIFY | REUSED,
        help="carry the optimizer's state, the scheduler's position and the epoch")
    optimizer: str | None = _TRAINING.one(
        "FILE", INPUT_FILE | UPLOAD | NO_INFER | NO_VERIFY | PLAN_FILE,
        help="the source's optimizer state, if it was saved apart")

    # Keeping and reusing the plan
    plan: str | None = _PLAN.one("FILE", INPUT_FILE | UPLOAD | NO_INFER,
        help="follow a saved plan, with no need for its flags")
    save_plan: str | None = _PLAN.one("FILE", LOCAL | NO_INFER | NO_VERIFY,
        help="write the plan as JSON, also on a dry run")

    # Running the models, and verifying
    verify: bool = _CHECK.switch(NO_INFER | NO_VERIFY,
        help="check the output afterwards, as `weightferry verify` does")
    level: str | None = _CHECK.one("weights|load|forward|backward", RECORD | NO_INFER | NO_VERIFY,
        help="how far to check (default: up to forward, as far as this machine can)")
    device: str = _CHECK.one("auto|cpu|cuda[:N]", RECORD | LEARN | MODEL, default="auto",
        help="where the models run")
    source_model: str | None = _CHECK.one(
        "FILE.py:FUNCTION", INPUT_FILE | RECORD | LEARN | NO_VERIFY | MODEL | RECORDED,
        help="builds the source's model; or LIBRARY:NAME")
    target_model: str | None = _CHECK.one(
        "FILE.py:FUNCTION", INPUT_FILE | LEARN | NO_VERIFY | MODEL,
        help="builds the target's model; with both, they decide the mapping")
    inputs: str | None = _CHECK.one(
        "FILE.npz", INPUT_FILE | UPLOAD | RECORD | LEARN | MODEL | RECORDED,
        help="the arrays to feed, as the source's model takes them")
    input_shape: str | None = _CHECK.one("2x3x32x32", RECORD | LEARN | MODEL | RECORDED,
        help="the shape of a random input for your own model")
    rtol: str | None = _CHECK.one("R", LEARN | PROOF,
        help="relative tolerance of the forward check (default: by dtype)")
    atol: str | None = _CHECK.one("A", LEARN | PROOF,
        help="its tolerance as a share of each layer's largest value")
    seed: str = _CHECK.one("N", RECORD | LEARN | MODEL | RECORDED, default="0",
        help="the seed of the random inputs")
    model_args: tuple[str, ...] = _CHECK.many("NAME=VALUE", INPUT_FILE | RECORD | LEARN | MODEL,
        help="an argument for both models, or as source.NAME or target.NAME for one")
    reference: str | None = _CHECK.one("FILE.wfref", INPUT_FILE | UPLOAD | NO_INFER,
        help="check against what `record` stored of the source")
    compute_dtype: str | None = _CHECK.one("DTYPE", RECORD | LEARN | PROOF,
        help="float32, or bfloat16 or float16 to halve a model's memory")
    sequence_length: str | None = _CHECK.one("N", RECORD | LEARN | PROOF | RECORDED,
        help="of the longest input (default: past a window or a rotary range)")
    outputs: tuple[str, ...] = _CHECK.many("NAME[=NAME]", LEARN | PROOF,
        help="compare only this output, or pair it with the target's so named")
    text: tuple[str, ...] = _CHECK.many("TEXT", RECORD | NO_INFER | PROOF | RECORDED,
        help="a sample for both tokenizers and models, beside the built-in ones")
    image: tuple[str, ...] = _CHECK.many(
        "FILE", INPUT_FILE | UPLOAD | RECORD | NO_INFER | PROOF | RECORDED,
        help="a picture for both preprocessors and models")
    audio: tuple[str, ...] = _CHECK.many(
        "FILE", INPUT_FILE | UPLOAD | RECORD | NO_INFER | PROOF | RECORDED,
        help="a recording for both preprocessors and models")
    save_tensors: str | None = _CHECK.one("FILE.npz", LOCAL | LEARN | NO_VERIFY | NO_EFFECT | PROOF,
        help="where the two models differ, save both sides' tensors")

    # Checking training
    steps: str | None = _BACKWARD.one("N", RECORD | NO_INFER | PROOF,
        help="also train both models for so many steps, and compare their losses")
    source_loss: str | None = _BACKWARD.one(
        "FILE.py:FUNCTION", INPUT_FILE | RECORD | NO_INFER | PROOF | RECORDED,
        help="makes a loss of the source's outputs (default: a seeded gradient)")
    target_loss: str | None = _BACKWARD.one("FILE.py:FUNCTION", INPUT_FILE | NO_INFER | PROOF,
        help="the same for the target")
    source_optimizer: str | None = _BACKWARD.one(
        "FILE.py:FUNCTION", INPUT_FILE | RECORD | NO_INFER | PROOF | RECORDED,
        help="makes an optimizer for the source's model (default: plain SGD)")
    target_optimizer: str | None = _BACKWARD.one("FILE.py:FUNCTION", INPUT_FILE | NO_INFER | PROOF,
        help="the same for the target")
    # fmt: on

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

    def shaping_changes(self) -> dict[str, Any]:
        """As `changes`, but only those that can change a byte of the output."""
        idle = self.changes(NO_EFFECT)
        return {name: value for name, value in self.changes().items() if name not in idle}

    def changes(self, traits: Trait | None = None) -> Json:
        """Return the options that are not at their defaults, of all or of those with `traits`."""
        names = vars(self) if traits is None else names_with(traits)
        return {n: value for n in names if (value := getattr(self, n)) != getattr(Options, n)}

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
        trains = self.steps or self.target_loss or self.target_optimizer
        return bool(self.verify or self.level or self.reference or trains)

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


def names_with(traits: Trait) -> list[str]:
    """Return the names of the options that have any of these traits."""
    return [option.name for option in fields(Options) if option.metadata["traits"] & traits]


def as_flag(name: str) -> str:
    """Return an option's name as it is typed, such as --dry-run."""
    return f"--{name.replace('_', '-')}"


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
    if callable(value):
        raise UsageError(f"{name} is a function.", "Pass it as a keyword, and not in `options`.")
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
