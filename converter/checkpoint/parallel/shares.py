"""FSDP's per-rank files, in which each tensor says what part of the whole it holds."""

from collections.abc import Mapping

from ...common.errors import SourceError
from ...common.remarks import Code, Remark
from ...registry import words
from ...tensors import boxes, views
from ...tensors.boxes import Shape
from ...tensors.differences import looks_equal
from ...tensors.tensor import Share, Tensor
from .runs import two_runs


def rank_count(tensors: Mapping[str, Tensor]) -> int:
    """Of the run that saved these; 0 if they are all plain tensors."""
    return max(
        (tensor.ranks for tensor in tensors.values() if isinstance(tensor, Share)), default=0
    )


def joined(
    ranks: Mapping[str, Mapping[str, Tensor]], label: str, remarks: list[Remark]
) -> dict[str, Tensor]:
    """`ranks` are each file's tensors, by the file's name."""
    first, tensors = next(iter(ranks.values())), {}
    if flat := next((name for name in first if name.endswith("_flat_param")), None):
        raise SourceError(
            f"{label}: '{flat}' holds a rank's parameters end to end, without their names.",
            "Save it again with FSDP's SHARDED_STATE_DICT or FULL_STATE_DICT.",
        )
    uneven = []
    for name, tensor in first.items():
        parts = {file: rank[name] for file, rank in ranks.items()}
        tensors[name] = _whole(name, tensor, parts, label) if isinstance(tensor, Share) else tensor
        if tensors[name] is tensor and not all(
            looks_equal(tensor, pieces) for pieces in parts.values()
        ):
            uneven.append(name)
    if uneven:
        text = f"The ranks differ in {', '.join(uneven[:5])}. The first rank's are taken."
        if all(map(words.is_statistic, uneven)):  # as FSDP's own full state dict does
            remarks.append(Remark(Code.SOURCE, text, uneven))
        else:
            remedy = "Check that the files are of one save, or have the run save a full state dict."
            remarks.append(Remark(Code.DIFFERING_RANKS, text, uneven, remedy))
    return tensors


def _whole(name: str, first: Share, parts: Mapping[str, Tensor], label: str) -> Tensor:
    pieces: dict[Shape, Tensor] = {}
    for file, part in parts.items():
        if not isinstance(part, Share) or (part.whole, part.ranks) != (first.whole, first.ranks):
            raise two_runs(label, f"'{name}' is not a part of {boxes.show(first.whole)} in {file}")
        for origin, piece in part.pieces:
            if not looks_equal(pieces.setdefault(origin, piece), piece):
                raise two_runs(label, f"{file} has other values in '{name}' than its replica")
    try:
        return views.tile(first.whole, list(pieces.items()))
    except ValueError:
        raise two_runs(label, f"their parts of '{name}' do not make up the whole") from None
