"""Finds the weight behind each number, where an optimizer only numbers its parameters."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

from ...common.errors import MappingError
from ...registry.words import is_buffer, is_statistic
from ...tensors.boxes import Shape
from ...tensors.tensor import Tensor


def parameters(tensors: Mapping[str, Tensor]) -> list[str]:
    """As `model.parameters()` lists them: no buffers, and a tied one once."""
    first: dict[Hashable, str] = {}
    for name, tensor in tensors.items():
        if not is_buffer(name, tensor) and not is_statistic(name):
            first.setdefault(tensor.identity, name)
    return list(first.values())


def _fitted(wanted: Iterable[Shape | None], shapes: Iterable[tuple[str, Shape]]) -> list[str]:
    rest = iter(shapes)
    return [
        next((name for name, tensor in rest if shape in (None, tensor)), "") for shape in wanted
    ]


def _only_fit(wanted: list[Shape | None], shapes: dict[str, Shape]) -> list[str] | None:
    """The one subsequence of the parameters that has these shapes, if there is just one."""
    early = _fitted(wanted, shapes.items())
    late = _fitted(wanted[::-1], reversed(shapes.items()))[::-1]
    return early if early == late and "" not in early else None


def names_of(
    groups: list[list[Shape | None]], tensors: Mapping[str, Tensor], label: str
) -> list[list[str]]:
    """Each group's names, from the shapes of its state. None is a parameter with no state."""
    shapes = {name: tensors[name].shape for name in parameters(tensors)}
    if whole := _only_fit([shape for group in groups for shape in group], shapes):
        rest = iter(whole)
        return [[next(rest) for _ in group] for group in groups]
    found: dict[int, list[str]] = {}
    for _ in groups:  # a group that is certain may make another so
        for at, group in enumerate(groups):
            if at in found:
                continue
            taken = {name for names in found.values() for name in names}
            free = {name: shape for name, shape in shapes.items() if name not in taken}
            for pool in (free, *_by_decay(free, Counter(group))):
                if (names := _only_fit(group, pool)) is not None:
                    found[at] = names
                    break
    if len(found) < len(groups):
        raise MappingError(
            f"{label}: the optimizer numbers its parameters, and their shapes do not show which "
            "weight each one is.",
            "Give the optimizer `model.named_parameters()`, so that it saves their names (a recent "
            "release of its framework does).",
        )
    return [found[at] for at in range(len(groups))]


def _by_decay(free: dict[str, Shape], shapes: Counter[Shape | None]) -> list[dict[str, Shape]]:
    """The usual group without weight decay, every bias, where it has exactly these shapes."""
    biases = {name: shape for name, shape in free.items() if "bias" in name.rpartition(".")[2]}
    return [biases] if Counter(biases.values()) == shapes else []
