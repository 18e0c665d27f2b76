"""The plan: for each output tensor, its inputs and operations; for each dropped one, why.

Planning makes it once. Writing, verifying, the optimizer's state and the reports only read it.
"""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeAlias

from ..common.errors import MappingError
from ..common.questions import question
from ..common.records import frozen
from ..common.remarks import Code, Remark
from ..common.text import flag
from ..registry.known_model import KnownModel
from ..registry.storage_recipes import Recipe
from ..tensors.differences import are_equal
from ..tensors.dtypes import DType
from ..tensors.tensor import Tensor
from ..tensors.values import Value, tensors_of

Method: TypeAlias = Literal["registry", "same", "conventions", "template", "flow", "file", "none"]


class Traits(NamedTuple):
    """What later steps need to know about the way in which a plan was made."""

    keeps_tensors: bool = False  # names, values and order are the source's, but for the flags
    is_container_only: bool = False  # the tensors stay the source framework's, in any format
    keeps_metadata: bool = True  # the source file's metadata describes the output too
    reads_config: bool = False  # a source with another config could need another plan
    is_inferred: bool = False  # names and shapes suggested the pairs, and nothing has proved them
    is_learnt: bool = False  # each link was tried on running models


# A saved plan stores only its method, so the traits follow from that.
TRAITS: Mapping[Method, Traits] = {
    "none": Traits(keeps_tensors=True, is_container_only=True),
    "same": Traits(keeps_tensors=True),
    "registry": Traits(reads_config=True),
    "conventions": Traits(keeps_metadata=False),
    "template": Traits(keeps_metadata=False, reads_config=True, is_inferred=True),
    "flow": Traits(keeps_metadata=False, is_learnt=True),
    "file": Traits(),
}


class Probe(NamedTuple):
    """Where a model computes a layer: a module, or one part of a fused module's output."""

    module: str
    part: int = 0
    parts: int = 1
    recipe: Recipe = Recipe()


class LayerPair(NamedTuple):
    """One layer, as each of the two models computes it."""

    kind: str
    source: Probe
    target: Probe
    tensors: tuple[str, ...]  # the output tensors that feed it


class Equality(NamedTuple):
    """Two source tensors of which the output keeps one, so they should be the same."""

    first: Value
    second: Value
    is_read: bool = True  # False where the source's model never reads the second


class Parity(NamedTuple):
    """What a forward check needs to know of the two models."""

    source_convention: str | None = None
    source_values: Mapping[str, Value] = frozen({})  # under the names of the source's model
    layers: tuple[LayerPair, ...] = ()
    second_names: frozenset[str] = frozenset()  # tensors that either model lists under two names
    outputs: tuple[tuple[int, int], ...] = ()  # which is which, if not all pair up in turn


class Pairing(NamedTuple):
    """What the pairs rest on, where they were inferred from a template or learnt by running."""

    evidence: Mapping[str, int] = frozen({})  # how many pairs rest on what
    by_order: Mapping[str, str] = frozen({})  # the layers that nothing but order paired
    unproved: Mapping[str, str] = frozen({})  # the target's tensors or layers that are guesses; why


class Losses(NamedTuple):
    """What the output lacks of the source."""

    dropped: Mapping[str, str] = frozen({})  # the reason, by name
    by_user: frozenset[str] = frozenset()  # those of them that --drop names
    trained: tuple[str, ...] = ()  # weights whose values are lost, wholly or in part


class Plan(NamedTuple):
    """Everything that was decided about one conversion. Making it reads next to no data."""

    method: Method
    description: str
    convention: str | None  # of the output's tensors
    outputs: Mapping[str, Value] = frozen({})
    losses: Losses = Losses()
    equalities: tuple[Equality, ...] = ()  # to be checked before anything is written
    taken_as_tied: tuple[Equality, ...] = ()  # seen to be equal; another source must agree
    layer_names: Mapping[str, str] = frozen({})  # for a format that numbers its layers
    # In a whole checkpoint: where each model lies, and its outputs by their names inside it.
    models: Mapping[tuple[str, ...], Mapping[str, str]] = frozen({})
    dtype: DType | None = None  # what --dtype asked for
    quantised: str = ""  # the scheme of the layers that are carried as they are
    known: KnownModel | None = None  # where the registry applied
    catalogued: tuple[str, ...] = ()  # the catalogue's entries that gave the layers' kinds
    parity: Parity = Parity()
    pairing: Pairing = Pairing()
    remarks: tuple[Remark, ...] = ()

    @property
    def traits(self) -> Traits:
        """What the plan's method implies. Later steps ask this, and never the method."""
        return TRAITS[self.method]

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The output's tensors, still unread."""
        return tensors_of(self.outputs)

    @property
    def nbytes(self) -> int:
        """The size of the output's tensors."""
        return sum(value.tensor.nbytes for value in self.outputs.values())

    def check_equalities(
        self, label: str, are_equal: Callable[[Tensor, Tensor], bool] = are_equal
    ) -> list[Remark]:
        """Read the tensors of which only one is kept. Raises if that loses one that is used."""
        remarks = []
        for first, second, is_read in self.equalities:
            if are_equal(first.tensor, second.tensor):
                continue
            kept, dropped = first.sources[0], second.sources[0]
            if is_read:
                answers, means = [flag("drop", kept), flag("drop", dropped)], [kept, dropped]
                raise MappingError(
                    f"{label}: the target keeps one tensor for '{kept}' and '{dropped}', but their "
                    "values differ (they are not tied).",
                    "Pick a layout that holds both, or --drop the one that the model does not use.",
                ).asking(question("Two tensors", "which the model does not use", answers, means))
            text = (
                f"'{dropped}' differs from '{kept}', which the source's model reads and which is "
                f"kept. To keep the other, pass --drop {kept}"
            )
            remarks.append(Remark(Code.LEFT_OUT, text, [dropped]))
        return remarks
