"""A port, as inference finds it and as a mapping file states it: which layer becomes which."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ...common.remarks import Remark
from ...tensors.boxes import Shape


@dataclass(frozen=True)
class Pair:
    """Which layer becomes which, and how its values must move beyond the conventions."""

    source: str  # a layer or a loose tensor; `[PART]` after a layer names a part of it
    target: str
    kind: str
    form: int = 0  # which of the target convention's ways to store the kind
    sizes: dict[str, int] = field(default_factory=dict)  # such as a Keras attention's heads
    shape: Shape | None = None  # of a loose tensor whose axes of size 1 differ
    flip: bool = False  # transposed, beyond what the conventions do
    flatten: int = 1  # the channels of the flattened image that it reads
    unflatten: int = 1  # and of the one that it makes
    shares: tuple[int, ...] = ()  # of a fused layer's rows, where they are not equal
    source_heads: int = 1  # a fused layer's parts alternate this many times
    target_heads: int = 1
    axes: tuple[int, ...] = ()  # of a loose tensor: the source's, in the target's order


def split_address(address: str) -> tuple[str, str]:
    """`attention[query]` as its layer and its part. A plain name has no part."""
    match = re.fullmatch(
        r"(.*)\[(query|key|value|output|\d+\.(?:for|back)ward|\d/\d)\]", address, re.DOTALL
    )
    return (match[1], match[2]) if match else (address, "")


class Question(NamedTuple):
    """Something that the two files leave open."""

    subject: str
    text: str
    answers: tuple[str, ...]  # flags, as they would be typed
    targets: tuple[str, ...] = ()  # of the pairs that it concerns
    is_about_rivals: bool = False  # other layers could take those pairs' places
    first_steps: tuple[str, ...] = ()  # flags that answer a part of it, and leave the rest open


@dataclass
class Port:
    """All the pairs of two models, and what is still open."""

    pairs: list[Pair] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)  # source tensors, and why
    questions: list[Question] = field(default_factory=list)
    unpaired: list[Question] = field(default_factory=list)  # layers that have no partner
    presumed: list[Question] = field(default_factory=list)  # answered, on evidence short of proof
    left_over: list[str] = field(default_factory=list)  # source tensors that have no place
    bases: dict[str, str] = field(default_factory=dict)  # what each target's pairing rests on
    by_order: list[str] = field(default_factory=list)  # targets that nothing but order paired
    order_questions: list[Question] = field(default_factory=list)  # on those pairs
    direction_questions: list[Question] = field(default_factory=list)  # on square convolutions
    names: set[str] = field(default_factory=set)  # all that a flag could name, in both models
    remarks: list[Remark] = field(default_factory=list)
