"""Tells the file of one rank of a parallel run, which is only a part of the model, by its name."""

import re
from collections.abc import Callable, Iterable

# Meta, Megatron and DeepSpeed, Paddle, FSDP and vLLM. Each group is the number of a rank.
_RANK = re.compile(
    r"^consolidated\.(\d+)\.|(?:mp|pp|tp|dp)_rank_(\d+)(?:_(\d+))?|(?<![a-z])[tp]p(\d\d)(?!\d)"
    r"|world_size_\d+_rank_(\d+)|-rank-(\d+)-part|-model_(\d\d)-model_states|^model(\d+)-mp\d+\."
)
_ANY_RANK = re.compile(r"rank[_-]?\d+", re.IGNORECASE)  # data-parallel ranks each hold it all


def is_rank(name: str) -> bool:
    """Whether a name is that of one rank of a model-parallel run."""
    return bool(_RANK.search(name))


def part_of_many(name: str, siblings: Callable[[], Iterable[str]]) -> str:
    """Why `name` is one part of a model, or "" if it may be all of it."""
    numbers = [int(n) for match in _RANK.finditer(name) for n in match.groups() if n]
    if not numbers:
        return ""
    if others := _like(name, _RANK, siblings()):
        return f"{name} is one rank of a parallel model, with {', '.join(others[:3])} beside it"
    return f"{name} is a later rank of a parallel model" if any(numbers) else ""


def possible_parts(name: str, siblings: Callable[[], Iterable[str]]) -> list[str]:
    """Files named as other ranks of the same save, where the name does not say how it was split."""
    others = _like(name, _ANY_RANK, siblings()) if _ANY_RANK.search(name) else []
    return others if any(re.search(r"(?i)rank[_-]?0+(?!\d)", n) for n in (name, *others)) else []


def _like(name: str, pattern: re.Pattern[str], siblings: Iterable[str]) -> list[str]:
    def masked(text: str) -> str:
        return pattern.sub(lambda match: re.sub(r"\d+", "#", match[0]), text)

    return [other for other in siblings if other != name and masked(other) == masked(name)]
