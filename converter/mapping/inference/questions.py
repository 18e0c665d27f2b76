"""Words the open questions of a port, with the flags that answer them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable

from ...core import boxes
from ...core.errors import MappingError, listed
from .matching import Match
from .pairs import Question
from .units import Unit

_INDEX = re.compile(r"(?<=[./])\d+(?=[./])")


def flag(name: str, value: object) -> str:
    return f"--{name} {shlex.quote(str(value))}"


def glob_of(unit: Unit) -> str:
    if len(unit.names) == 1:
        return unit.names[0]
    return unit.names[0][: len(unit.module) + 1] + "*" if unit.module else "*"


def described(unit: Unit) -> str:
    return f"{unit} ({boxes.show(unit.shape)})"


def _pair_flags(sources: Iterable[Unit], targets: Iterable[Unit]) -> str:
    return " ".join(flag("pair", f"{source}={target}") for source, target in zip(sources, targets))


def about_rivals(matches: list[Match]) -> list[Question]:
    """One question for each set of layers that could trade partners."""
    by_source = {pair.source: pair for pair in matches}
    asked: set[Unit] = set()
    questions = []
    for pair in matches:
        if not pair.rivals or pair.source in asked:
            continue
        group = [pair.source]
        for unit in group:
            asked.add(unit)
            group += [
                rival for rival in dict.fromkeys(by_source[unit].rivals) if rival not in group
            ]
        group.sort(key=lambda unit: unit.position)
        targets = [by_source[unit].target for unit in group]
        other = (
            _pair_flags(group, targets[::-1]) if len(group) == 2 else "the same in another order"
        )
        questions.append(
            Question(
                ", ".join(map(str, group)),
                f"each could become {' or '.join(map(str, targets))}",
                (_pair_flags(group, targets), other),
                tuple(map(str, targets)),
            )
        )
    return questions


def about_unpaired_rivals(pair: Match, sources: set[Unit]) -> Question:
    own, rival = pair.source, pair.unpaired_rivals[0]
    other = ([rival], [pair.target]) if rival in sources else ([own], [rival])
    return Question(
        described(own),
        f"paired with {pair.target}, but {rival} fits as well",
        (_pair_flags([own], [pair.target]), _pair_flags(*other)),
        (str(pair.target),),
    )


def _globbed(answer: str) -> str | None:
    """With `*` for each block's number, if that says the same."""
    words = []
    for word in shlex.split(answer):
        left, _, right = word.partition("=")
        numbers = _INDEX.findall(left)
        if len(numbers) > 3 or (
            (_INDEX.search(right) or "." in right) and _INDEX.findall(right) != numbers
        ):
            return None
        words.append(_INDEX.sub("*", word))
    return shlex.join(words)


def open_questions(questions: list[Question], template: str) -> MappingError:
    groups: dict[object, list[Question]] = {}
    for question in questions:
        globbed = tuple(_globbed(answer) for answer in question.answers)
        groups.setdefault(id(question) if None in globbed else globbed, []).append(question)
    lines = []
    for answers, same in groups.items():
        if len(same) > 2 and isinstance(answers, tuple):
            subject = f"{same[0].subject} and {len(same) - 1} like it"
            same = [same[0]._replace(subject=subject, answers=answers)]
        lines += [f"{q.subject}: {q.text}\n      {'  or  '.join(q.answers)}" for q in same]
    return MappingError(
        f"The template {template} leaves these questions open:\n{listed(lines, 40)}",
        "Answer each with its flags. Given --source-model and --target-model, weightferry settles "
        "pairs and orientations by running both.",
    )
