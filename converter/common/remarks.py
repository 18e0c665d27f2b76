"""What a command has to tell its user, and the one rule on what stops a conversion."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import Enum
from typing import Literal, NamedTuple, TypeAlias

from .errors import MappingError, UsageError, nearest
from .questions import accepting, question
from .records import Json
from .text import first_few

Severity: TypeAlias = Literal["stop", "warning", "note"]


class Code(Enum):
    """The kinds of remark, each with its name and its severity. docs/remarks.md lists them."""

    # The output is incomplete, computes something else, or rests on a guess that loads if wrong.
    LOST_SETTING = "lost-setting", "stop"
    UNKNOWN_SETTING = "unknown-setting", "stop"
    INVENTED_CONFIG = "invented-config", "stop"
    CONTRADICTED_CONFIG = "contradicted-config", "stop"
    DAMAGED_FILE = "damaged-file", "stop"
    MISSING_TENSORS = "missing-tensors", "stop"
    FRESH_WEIGHTS = "fresh-weights", "stop"
    PARTIAL_MODEL = "partial-model", "stop"
    DIFFERING_RANKS = "differing-ranks", "stop"
    MIXED_FOLDER = "mixed-folder", "stop"
    SHADOWED_OUTPUT = "shadowed-output", "stop"
    LOST_TOKENIZER = "lost-tokenizer", "stop"
    UNKNOWN_ARCHITECTURE = "unknown-architecture", "stop"
    GUESSED_KIND = "guessed-kind", "stop"
    GUESSED_HEAD = "guessed-head", "stop"
    GUESSED_ORDER = "guessed-order", "stop"
    GUESSED_QUANTISATION = "guessed-quantisation", "stop"
    PAIRED_BY_ORDER = "paired-by-order", "stop"
    TIED_UPDATE = "tied-update", "stop"
    LOST_TRAINING_STATE = "lost-training-state", "stop"
    UNWRITTEN_CODE = "unwritten-code", "stop"
    FIXED_SIZE = "fixed-size", "stop"

    # A guess that cannot load if it is wrong, a flag with no effect, or something to check.
    LIKELY_KIND = "likely-kind", "warning"
    LIKELY_CONVENTION = "likely-convention", "warning"
    IDLE_FLAG = "idle-flag", "warning"
    TARGET_MODEL = "target-model", "warning"
    EXTRA_LAYERS = "extra-layers", "warning"
    LEFT_OUT = "left-out", "warning"
    NOT_LOADABLE = "not-loadable", "warning"
    OTHER_FILES = "other-files", "warning"
    UNPROVED = "unproved", "warning"
    LIMITED_CHECK = "limited-check", "warning"
    UNEXPECTED_SOURCE = "unexpected-source", "warning"
    OPEN_QUESTIONS = "open-questions", "warning"
    MANIFEST = "manifest", "warning"
    EARLIER_WARNING = "earlier-warning", "warning"

    # Anything else that is worth knowing.
    SOURCE = "source", "note"
    MAPPING = "mapping", "note"
    OUTPUT = "output", "note"
    LIBRARY_SETUP = "library-setup", "note"
    TRAINING_STATE = "training-state", "note"
    PROOF = "proof", "note"

    def __init__(self, word: str, severity: Severity) -> None:
        self.word, self.severity = word, severity


CODES = {code.word: code for code in Code}
# With one of these, the output is known to compute something else, so no check of it may pass.
DIFFERING = frozenset({Code.LOST_SETTING, Code.MISSING_TENSORS, Code.TIED_UPDATE})
# These doubt that the target's model agrees with the source's, which running both settles.
SETTLED_BY_RUNNING = frozenset(
    {Code.LOST_SETTING, Code.UNKNOWN_SETTING, Code.GUESSED_KIND, Code.LIKELY_KIND,
     Code.PAIRED_BY_ORDER}
)  # fmt: skip


class Remark(NamedTuple):
    """One thing to tell the user. Policies act on its code, and never on its text."""

    code: Code
    text: str
    subjects: Sequence[str] = ()  # the tensors, layers, settings, files or flags that it is about
    remedy: str = ""
    questions: Sequence[Json] = ()  # where flags would settle it
    without_config: Severity | None = None  # its severity where only weights are written, if lower
    lowered_to: Severity | None = None  # where this case does less harm than its code says
    is_accepted: bool = False

    @property
    def severity(self) -> Severity:
        """The code's severity, unless this remark has a lower one."""
        return self.lowered_to or self.without_config or self.code.severity

    def as_json(self) -> Json:
        """The remark as reports list it."""
        return {
            "code": self.code.word,
            "severity": self.severity,
            "text": self.text,
            "subjects": list(self.subjects),
            "remedy": self.remedy,
            "accepted": self.is_accepted,
        }

    def __str__(self) -> str:
        return self.text


class ConversionWarning(UserWarning):
    """The category under which the Python functions issue a report's warnings."""


def accepted_codes(typed: Iterable[str]) -> tuple[str, ...]:
    """Return the codes that --accept names. Raises for a word that is not one that stops."""
    stopping = [code.word for code in Code if code.severity == "stop"]
    words = re.findall(r"[^,;\s]+", " ".join(typed).lower().replace("_", "-"))
    for word in words:
        if word not in stopping:
            raise UsageError(
                f"--accept {word:.60}: no conversion stops with that code.",
                f"{nearest(word, stopping)}Name each code that the error gave. Nothing accepts "
                f"all of them. The codes are {', '.join(stopping)}.",
            )
    return tuple(dict.fromkeys(words))


def limited_check(texts: Iterable[str]) -> list[Remark]:
    """Return a warning for each way in which running the models fell short of what was asked."""
    return [Remark(Code.LIMITED_CHECK, text, ["forward"]) for text in texts]


def for_output(remarks: Iterable[Remark], has_config: bool) -> list[Remark]:
    """Return the remarks as they apply to an output with a config, or to weights alone."""
    return [remark._replace(without_config=None) if has_config else remark for remark in remarks]


def decide(remarks: Iterable[Remark], accept: Collection[str]) -> list[Remark]:
    """Raise if a remark stops the conversion. Otherwise return them all, the accepted first."""
    accepted, stopping, others = [], [], []
    for remark in remarks:
        if remark.severity != "stop":
            others.append(remark)
        elif remark.code.word in accept:
            accepted.append(remark._replace(is_accepted=True))
        else:
            stopping.append(remark)
    if stopping:
        raise _refusal(stopping)
    return [*accepted, *others]


def _refusal(remarks: list[Remark]) -> MappingError:
    """Return the error for remarks that stop: the problems, the remedies, and --accept last."""
    problems = dict.fromkeys(remark.text for remark in remarks)
    remedies = dict.fromkeys(remark.remedy for remark in remarks if remark.remedy)
    flags = " ".join(dict.fromkeys(f"--accept {remark.code.word}" for remark in remarks))
    last = f"Nothing was written. To write it all the same, pass {flags}"
    error = MappingError("\n".join(problems), "\n".join([*remedies, last]))
    error.remarks = [remark.as_json() for remark in remarks]
    questions = []
    for remark in remarks:
        subject = first_few(list(remark.subjects), 3) or "The output"
        for asked in remark.questions or [question(subject, _in_full(remark), [])]:
            questions.append(accepting(asked, remark.code.word))
    return error.asking(*questions)


def _in_full(remark: Remark) -> str:
    return f"{remark.text}\n{remark.remedy}".strip()


def report_fields(remarks: Iterable[Remark]) -> Json:
    """Return a report's fields `notes`, `warnings` and `remarks`, with no remark twice."""
    distinct = {(remark.code, remark.text): remark for remark in remarks}.values()
    return {
        "notes": [remark.text for remark in distinct if remark.severity == "note"],
        "warnings": [remark.text for remark in distinct if remark.severity != "note"],
        "remarks": [remark.as_json() for remark in distinct],
    }
