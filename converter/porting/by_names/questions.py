"""Words the open questions of a port, with the flags that answer them."""

import re
import shlex
from collections.abc import Collection, Iterable

from ...common.errors import MappingError, listed
from ...common.names import Rename, escape, matches, starting
from ...common.questions import question
from ...common.records import Json
from ...common.text import flag
from ...tensors import boxes
from .assignment import Partners
from .inference import PairingQuestion
from .units import NamedUnit

_MOST_PARTNERS = 12  # that one question offers as a first step
_INDEX = re.compile(r"(?<=[./])\d+(?!\w)")
# A block's number, Keras's count of a layer, and a shape.
_NUMBERED = re.compile(r"(?<=[./])\d+(?!\w)|_\d+(?!\w)| \([\dx]+\)")


def glob_of(unit: NamedUnit) -> str:
    """Return a glob for all of a unit's tensors."""
    if len(unit.names) == 1:
        return unit.names[0]
    return escape(unit.names[0][: len(unit.module) + 1]) + "*" if unit.module else "*"


def described(unit: NamedUnit) -> str:
    """Return a unit's name and shape, for a message."""
    return f"{unit} ({boxes.show(unit.stored_shape or unit.shape)})"


def _pair_flags(sources: Iterable[NamedUnit], targets: Iterable[NamedUnit]) -> str:
    return " ".join(flag("pair", f"{source}={target}") for source, target in zip(sources, targets))


def about_rivals(matches: list[Partners]) -> list[PairingQuestion]:
    """Return one question for each set of layers that could trade partners."""
    by_source = {pair.source: pair for pair in matches}
    asked: set[NamedUnit] = set()
    questions = []
    for pair in matches:
        if not pair.rivals or pair.source in asked:
            continue
        group, met = [pair.source], {pair.source}
        for unit in group:
            further = set(by_source[unit].rivals) - met
            group += further
            met |= further
        asked |= met
        group.sort(key=lambda unit: unit.position)
        targets = [by_source[unit].target for unit in group]
        other = (
            _pair_flags(group, targets[::-1]) if len(group) == 2 else "the same in another order"
        )
        first_steps = [_pair_flags(group, [target]) for target in targets[:_MOST_PARTNERS]]
        questions.append(
            PairingQuestion(
                ", ".join(map(str, group)),
                f"each could become {' or '.join(map(str, targets))}",
                (_pair_flags(group, targets), other),
                tuple(map(str, targets)),
                is_about_rivals=True,
                first_steps=tuple(first_steps) if len(group) > 2 else (),
            )
        )
    return questions


def about_unpaired_rival(
    pair: Partners, rival: NamedUnit, sources: set[NamedUnit]
) -> PairingQuestion:
    """Return the question about a pair that a left-over layer would fit as well."""
    source = pair.source
    other = ([rival], [pair.target]) if rival in sources else ([source], [rival])
    return PairingQuestion(
        described(source),
        f"paired with {pair.target}, but {rival} fits as well",
        (_pair_flags([source], [pair.target]), _pair_flags(*other)),
        (str(pair.target),),
        is_about_rivals=True,
    )


def _joined(answers: list[str], names: Collection[str]) -> str:
    """Merge several blocks' answers, with `*` for their numbers where that is exact."""
    if len(answers) == 1 or not answers[0].startswith("--"):
        return answers[0]
    flags = []
    # Each answer is a run of flags, each with one value. A column is one of those, in every block.
    for column in zip(*(zip(*[iter(shlex.split(answer))] * 2) for answer in answers)):
        name, values = column[0][0][2:], [value for _, value in column]
        flags += [flag(name, value) for value in _globbed(name, values, names) or values]
    return " ".join(flags)


def _globbed(name: str, values: list[str], names: Collection[str]) -> list[str]:
    """Return one glob that means exactly these values of a flag, or nothing."""
    globs = {_INDEX.sub("*", value) for value in values}
    if len(globs) > 1:
        return []
    glob = globs.pop()
    old, _, new = glob.partition("=")
    if name != "pair":
        in_order = sorted(names)
        meant = {name for value in values for name in _matching(in_order, value.partition("=")[0])}
        return [glob] if set(_matching(in_order, old)) == meant else []
    if not 0 < old.count("*") == new.count("*") <= 3:
        return []
    rename = Rename(old, new)
    made = {
        f"{name}={rename(name)}" for name in names if rename.hits(name) and rename(name) in names
    }
    wanted = set(values)
    changing = {pair for pair in made if len(set(pair.split("="))) > 1 or pair in wanted}
    return [glob] if changing == wanted else []


def _matching(in_order: list[str], glob: str) -> list[str]:
    """Return those of some sorted names that a glob matches. They start as it does."""
    start = re.split(r"[*?[]", glob, maxsplit=1)[0]
    return [name for name in starting(in_order, start) if matches(name, glob)]


def by_pattern(questions: list[PairingQuestion], names: Collection[str]) -> tuple[str, list[Json]]:
    """Return one question for each pattern, as text and as data. `names` are both models'."""
    groups: dict[object, list[PairingQuestion]] = {}
    for one in questions:
        pattern = tuple(_NUMBERED.sub("", text) for text in (one.subject, *one.answers))
        groups.setdefault(pattern, []).append(one)
    lines, asked = [], []
    for same in groups.values():
        more = f" and {len(same) - 1} like it" if same[1:] else ""
        subject, text = f"{same[0].subject}{more}", same[0].text
        answers = [_joined(list(column), names) for column in zip(*(q.answers for q in same))]
        steps = [_joined(list(column), names) for column in zip(*(q.first_steps for q in same))]
        lines.append(f"{subject}: {text}\n      {'  or  '.join(answers)}".rstrip())
        asked.append(question(subject, text, [*answers, *steps]))
    return listed(lines, 40), asked


def open_questions(
    questions: list[PairingQuestion], template: str, names: Collection[str]
) -> MappingError:
    """Return the error that asks all that a template leaves open."""
    text, asked = by_pattern(questions, names)
    return MappingError(
        f"The template {template} leaves these questions open:\n{text}",
        "Answer each with its flags. Given --source-model and --target-model, weightferry settles "
        "pairs and orientations by running both.",
    ).asking(*asked)
