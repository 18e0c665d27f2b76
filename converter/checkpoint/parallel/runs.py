"""Which entries of a folder are the ranks of one save, and which of them are missing."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...common.errors import SourceError

# FSDP by verl, Meta, Megatron, DeepSpeed's ZeRO, PaddleNLP, and any other numbered rank.
_NAMES = (
    r".*world_size_(?P<count>\d+)_rank_(?P<rank>\d+)\.\w+",
    r"consolidated\.(?P<rank>\d+)\.\w+",
    r"mp_rank_(?P<rank>\d+)(_(?P<stage>\d+))?(_model_states\.pt)?",
    r"\w*zero_pp_rank_(?P<rank>\d+)_mp_rank_\d+_(optim|model)_states\.pt",
    r".*[._](?=[tp]p\d\d[._])(tp(?P<rank>\d\d))?_?(pp(?P<stage>\d\d))?\.\w+",
    r"(?P<loose>.*rank[_-]?)(?P<rank>\d+)\D*",
)
_NOT_THE_MODEL = re.compile(r"optim(?!_states)|extra_state|rng|sched|scaler|loader|^huggingface$")


class TrainingRun(NamedTuple):
    """Entries whose names differ only in their ranks."""

    names: dict[tuple[int, int], str]  # by pipeline stage, and by rank within that
    pattern: re.Pattern[str]
    is_certain: bool  # False where each rank may as well hold the whole model

    @property
    def first(self) -> str:
        """The name of the lowest rank that is there."""
        return self.names[min(self.names)]

    @property
    def size(self) -> tuple[int, int]:
        """How many stages and ranks the names show."""
        stages, ranks = (max(numbers) + 1 for numbers in zip(*self.names))
        found = self.pattern.fullmatch(self.first)
        return stages, max(ranks, int((found.groupdict() if found else {}).get("count") or 0))

    def name_of(self, stage: int, rank: int) -> str:
        """What that rank's entry would be called."""
        return _filled(self.pattern, self.first, {"stage": stage, "rank": rank})

    def lack(self, stages: int = 1, ranks: int = 1) -> str:
        """Which rank is missing, if any. The files' contents may tell of more than their names."""
        stages, ranks = map(max, self.size, (stages, ranks))
        places = ((stage, rank) for stage in range(stages) for rank in range(ranks))
        if (place := next((place for place in places if place not in self.names), None)) is None:
            return ""
        where = f" in stage {place[0]} of {stages}" if stages > 1 else ""
        return f"rank {place[1]} of {ranks}{where} is missing ({self.name_of(*place)})"

    def require(self, label: str, stages: int | None = None, ranks: int | None = None) -> None:
        """Raise unless exactly so many ranks are there. None stands for any number."""
        if lack := self.lack(stages or 1, ranks or 1):
            raise SourceError(f"{label}: {lack}.", "Put the files of all ranks in one folder.")
        if (stages or self.size[0], ranks or self.size[1]) != self.size:
            count = (stages or self.size[0]) * (ranks or self.size[1])
            raise two_runs(label, f"{self.first} is one of {count} ranks, not {len(self.names)}")


def two_runs(label: str, evidence: str) -> SourceError:
    """The error for ranks that contradict each other."""
    return SourceError(
        f"{label}: its ranks come from different runs or steps: {evidence}.",
        "Keep only the files of one save in the folder.",
    )


def _filled(pattern: re.Pattern[str], name: str, numbers: dict[str, int]) -> str:
    """A name with other numbers in its fields, which are padded as the old ones are."""
    found = pattern.fullmatch(name)
    assert found is not None
    spans = {
        found.span(number): numbers[number] for number in numbers if found.groupdict().get(number)
    }
    for (start, end), number in sorted(spans.items(), reverse=True):
        name = f"{name[:start]}{number:0{end - start if name[start] == '0' else 1}}{name[end:]}"
    return name


def runs_among(saves: Iterable[str]) -> list[TrainingRun]:
    """The runs that hold weights. There are none if any other save lies beside them."""
    runs: dict[str, TrainingRun] = {}
    for name in saves:
        if _NOT_THE_MODEL.search(name):
            continue
        found = next(filter(None, (re.fullmatch(pattern, name) for pattern in _NAMES)), None)
        if found is None:
            return []
        fields = found.groupdict()
        family = re.sub(r"(?<!\d)0+(?!\d)", "0", _filled(found.re, name, {"stage": 0, "rank": 0}))
        run = runs.setdefault(family, TrainingRun({}, found.re, "loose" not in fields))
        run.names[int(fields.get("stage") or 0), int(fields["rank"] or 0)] = name
    return list(runs.values())
