"""A plan's remarks in its file, and the codes of those that an earlier release saved as text."""

import re
from collections.abc import Sequence
from typing import get_args

from ...common.records import Json
from ...common.remarks import CODES, Code, Remark, Severity, report_fields

# The texts of release 6b93fb6 that stop a conversion today: each one's pattern, its code, and its
# severity where only weights are written.
_EARLIER: tuple[tuple[str, Code, Severity | None], ...] = (
    (
        "No setting makes |.* cannot express |The model of .* does not obey ",
        Code.LOST_SETTING,
        None,
    ),
    ("The config has |The config names the type ", Code.UNKNOWN_SETTING, "warning"),
    ("The config contradicts ", Code.CONTRADICTED_CONFIG, "warning"),
    ("It is .* tensors are missing", Code.MISSING_TENSORS, "warning"),
    ("The model of .* also has these", Code.MISSING_TENSORS, None),
    ("Order alone paired ", Code.PAIRED_BY_ORDER, None),
    ("Tensors outside the model", Code.LOST_TRAINING_STATE, None),
)
_AGAIN = "Convert without --plan to see the remedy."


def stored(remarks: Sequence[Remark]) -> Json:
    """Return the plan's fields `notes`, `warnings` and `remarks`."""
    entries = [
        {
            "code": remark.code.word,
            "text": remark.text,
            "subjects": remark.subjects,
            "remedy": remark.remedy,
            "without_config": remark.without_config,
            "lowered_to": remark.lowered_to,
        }
        for remark in remarks
    ]
    return {**report_fields(remarks), "remarks": entries}


def restored(entry: Json) -> Remark:
    """Return the remark that an entry of the field `remarks` stands for."""
    if entry["code"] not in CODES:
        raise ValueError(f"the code {entry['code']!r:.60} is unknown")
    without_config, lowered_to = entry["without_config"], entry["lowered_to"]
    if not {without_config, lowered_to} <= {None, *get_args(Severity)}:
        raise ValueError("a remark's severity is unknown")
    subjects = tuple(map(str, entry["subjects"]))
    text, remedy = str(entry["text"]), str(entry["remedy"])
    return Remark(CODES[entry["code"]], text, subjects, remedy, (), without_config, lowered_to)


def from_texts(notes: Sequence[object], warnings: Sequence[object]) -> tuple[Remark, ...]:
    """Return the remarks of a plan that has no field `remarks`."""
    return (
        *(_from_text(str(text), Code.MAPPING) for text in notes),
        *(_from_text(str(text), Code.EARLIER_WARNING) for text in warnings),
    )


def _from_text(text: str, otherwise: Code) -> Remark:
    for pattern, code, without_config in _EARLIER:
        if re.match(pattern, text):
            return Remark(code, text, remedy=_AGAIN, without_config=without_config)
    return Remark(otherwise, text)
