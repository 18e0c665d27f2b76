"""numpy has no bfloat16, so some frameworks save it under an integer type of the same width."""

import re
from collections.abc import Mapping

from ...common.errors import MappingError
from ...common.questions import question
from ...registry import conventions
from ...tensors.dtypes import BFLOAT16, DTYPES
from ...tensors.operations import Reinterpret
from ...tensors.tensor import Tensor
from ...tensors.values import Value


def restored(values: dict[str, Value], convention: str | None) -> dict[str, Value]:
    """With each tensor that stands for bfloat16 in this convention read as that."""
    if (restore := _restoring(convention)) is None:
        return values
    return {
        name: value.then(restore) if value.tensor.dtype == restore.before else value
        for name, value in values.items()
    }


def restored_tensors(tensors: Mapping[str, Tensor], convention: str | None) -> Mapping[str, Tensor]:
    """The same, where no plan needs to know how they came about."""
    restore = _restoring(convention)
    return {name: restore.apply(t) for name, t in tensors.items()} if restore else tensors


def _restoring(convention: str | None) -> Reinterpret | None:
    stand_in = conventions.convention(convention).bfloat16_as if convention else ""
    return Reinterpret(DTYPES[stand_in], BFLOAT16) if stand_in else None


def refuse_suspects(tensors: Mapping[str, Tensor], label: str) -> None:
    """For a file that names no convention: no layer computes with such integers."""
    types = {tensor.dtype for tensor in tensors.values()}
    if all(dtype.is_float or dtype.size != BFLOAT16.size for dtype in types):
        return
    for convention, stand_in in conventions.stated("bfloat16_as").items():
        for name, tensor in tensors.items():
            if tensor.dtype.name == stand_in and re.search(r"(^|[._])(weight|bias)$", name):
                title = conventions.convention(convention).title
                stated = f"--source-convention {convention}"
                raise MappingError(
                    f"{label}: '{name}' is {stand_in}, which is how {title} stores bfloat16, but "
                    "the file does not say which framework stored it.",
                    f"Pass {stated}; or another, if these really are integers.",
                ).asking(question(name, f"it may be {title}'s bfloat16", [stated]))
