"""What planning is asked for: the user's flags, parsed, and what the output's format needs."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from ..checkpoint.weights import Weights
from ..common.records import Config, frozen
from ..tensors.dtypes import DType
from ..tensors.tensor import Tensor

Pairs: TypeAlias = tuple[tuple[str, str], ...]  # of a flag that is written LEFT=RIGHT


class MappingChoice(NamedTuple):
    """Which knowledge to plan by."""

    mapping: str = "auto"  # or "none", an architecture, or a file
    layout: str | None = None
    source_convention: str | None = None
    settings: Config = frozen({})  # from --set
    harmless: tuple[str, ...] = ()  # keys of the config


class NameEdits(NamedTuple):
    """Changes of names, and tensors to leave out, whatever the mapping."""

    strip_prefix: tuple[str, ...] = ()
    rename: Pairs = ()
    drop: tuple[str, ...] = ()
    add_prefix: str = ""


class Answers(NamedTuple):
    """What the user says of tensors and layers that the mapping cannot tell. Each has a glob."""

    keep: tuple[str, ...] = ()
    transpose: tuple[str, ...] = ()
    kind: Pairs = ()
    flatten: Pairs = ()
    unflatten: Pairs = ()
    fused: Pairs = ()
    axes: Pairs = ()
    pair: Pairs = ()

    @property
    def only_for_inference(self) -> list[str]:
        """The names of the given flags that a known mapping to a template would ignore."""
        names = "keep", "transpose", "pair", "fused", "unflatten"
        return [name for name in names if getattr(self, name)]


class Casting(NamedTuple):
    """What becomes of floats."""

    dtype: DType | None = None
    allow_overflow: bool = False


class TemplateFit(NamedTuple):
    """The template's tensors that the source need not fit."""

    reinit: tuple[str, ...] = ()
    resize: tuple[str, ...] = ()


class Request(NamedTuple):
    """All that the user asks of planning."""

    choice: MappingChoice = MappingChoice()
    names: NameEdits = NameEdits()
    answers: Answers = Answers()
    casting: Casting = Casting()
    fit: TemplateFit = TemplateFit()
    folds: bool = True  # masks and norms become plain weights


class Target(NamedTuple):
    """What the output's format needs."""

    convention: str | None  # None: whatever the source's is
    layout: str | None = None  # preferred, where the architecture has it
    shares_tensors: bool = True  # False where the format's users leave tied tensors out
    needs_layout: bool = False  # the output is of no use without `layout`
    is_folder: bool = False  # it gets a config, which names the model's class
    is_a_graph: bool = False  # it holds the model's code, and so the head that a config names
    # Says of a model in the reference's convention whether it suits the target as it is.
    takes_reference: Callable[[Mapping[str, Tensor]], bool] | None = None


class Inputs(NamedTuple):
    """The open files that a plan's tensors are read from."""

    source: Weights
    masks: Weights | None = None
    template: Weights | None = None
