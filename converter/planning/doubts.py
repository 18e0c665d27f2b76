"""Tensors whose conversion the conventions leave open, and the flags that would settle them."""

import shlex
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..common.errors import MappingError, listed
from ..common.names import NUMBER, globs_for
from ..common.questions import question
from ..common.records import Json
from ..common.remarks import Code, Remark
from ..tensors import boxes


class Doubt(NamedTuple):
    """One tensor, with the question about it and the answers."""

    name: str
    shape: boxes.Shape
    question: str
    flags: tuple[str, ...]  # each with {} where the name goes
    means: tuple[str, ...] = ()  # what each of the flags takes the tensor for


def questions_about(doubts: Iterable[Doubt], names: Collection[str]) -> list[Json]:
    """Group doubts into one question for each name pattern. A glob is tested on `names`."""
    groups: dict[object, list[Doubt]] = {}
    for doubt in doubts:
        key = NUMBER.sub("#", doubt.name), doubt.question, doubt.flags
        groups.setdefault(key, []).append(doubt)
    questions = []
    for same in groups.values():
        first, globs = same[0], globs_for([doubt.name for doubt in same], names)
        more = f" and {len(same) - 1} like it" if same[1:] else ""
        answers = (
            " ".join(flag.format(shlex.quote(glob)) for glob in globs) for flag in first.flags
        )
        subject = f"{first.name} ({boxes.show(first.shape)}){more}"
        questions.append(question(subject, first.question, answers, first.means))
    return questions


def listing_of(questions: list[Json]) -> str:
    """Return the questions as text, each with its flags on a line below it."""
    lines = (
        f"{asked['subject']}: {asked['question']}\n      "
        f"{'  or  '.join(choice['flags'] for choice in asked['choices'])}".rstrip()
        for asked in questions
    )
    return listed(lines, 40)


def about_directions(names: list[str], listing: str, questions: list[Json]) -> Remark:
    """Return the remark on square convolutions, which may be plain or transposed ones."""
    text = f"These would load as either kind of convolution:\n{listing}"
    remedy = "Say which each is. With no answer, it is taken for the first."
    return Remark(Code.GUESSED_KIND, text, names, remedy, questions)


def open_doubts(doubts: list[Doubt], method: str, names: Collection[str]) -> MappingError:
    """Return the error that asks about all the doubts."""
    questions = questions_about(doubts, names)
    return MappingError(
        f"No known architecture fits, and the {method}, leave these tensors in doubt:\n"
        f"{listing_of(questions)}",
        "Add one flag for each. Globs work, as in --transpose '*proj.weight'.",
    ).asking(*questions)
