"""What pairing by names has found: the pairs of layers, and the questions that are open."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...common.remarks import Remark
from ...planning.links.pairs import Pair


class PairingQuestion(NamedTuple):
    """Something that the two files leave open."""

    subject: str
    text: str
    answers: tuple[str, ...]  # flags, as they would be typed
    targets: tuple[str, ...] = ()  # of the pairs that it concerns
    is_about_rivals: bool = False  # other layers could take those pairs' places
    first_steps: tuple[str, ...] = ()  # flags that answer a part of it, and leave the rest open


@dataclass
class Inference:
    """All the pairs of two models, and what is still open."""

    pairs: list[Pair] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)  # source tensors, and why
    questions: list[PairingQuestion] = field(default_factory=list)
    unpaired: list[PairingQuestion] = field(default_factory=list)  # layers that have no partner
    presumed: list[PairingQuestion] = field(default_factory=list)  # answered, short of proof
    left_over: list[str] = field(default_factory=list)  # source tensors that have no place
    bases: dict[str, str] = field(default_factory=dict)  # what each target's pairing rests on
    by_order: list[str] = field(default_factory=list)  # targets that nothing but order paired
    order_questions: list[PairingQuestion] = field(default_factory=list)  # on those pairs
    direction_questions: list[PairingQuestion] = field(default_factory=list)  # on convolutions
    names: set[str] = field(default_factory=set)  # all that a flag could name, in both models
    remarks: list[Remark] = field(default_factory=list)
