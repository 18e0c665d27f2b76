"""Folds pruning masks, weight norm and spectral norm into plain dense weights."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from ...common.errors import MappingError, listed
from ...common.names import unwrapped
from ...common.records import frozen
from ...tensors import boxes
from ...tensors.operations import FoldMask, FoldSpectralNorm, FoldWeightNorm, ReadMask
from ...tensors.tensor import Tensor
from ...tensors.values import Value, add_value
from . import spectral_norm

_Part = TypeVar("_Part")
_PARAMETRIZED = re.compile(r"(.*\.|)parametrizations\.([^.]+)\.(original\d*|\d+\..+)", re.DOTALL)
# A norm's parts, as torch's parametrizations name them and as the hooks of torch and Paddle do.
_WEIGHT_NORM = (("original1", "original0"), ("_v", "_g"))
_SPECTRAL_NORM = (("original", "0._u", "0._v"), ("_orig", "_u", "_v"))
_OLD_SPECTRAL_NORM = (("", "_orig", "_u"),)  # before 1.0, torch saved the result and no v


class _Fold(NamedTuple):
    """One plain weight, and the stored parts that it replaces."""

    dense: str  # the plain weight's name
    partners: tuple[str, ...]  # the other tensors that go into it
    value: Value


def _masked(weight: Value, mask: Value, name: str) -> Value:
    if weight.tensor.shape != mask.tensor.shape:
        shapes = (boxes.show(value.tensor.shape) for value in (weight, mask))
        raise MappingError(
            "'{}' is {}, but its mask is {}.".format(name, *shapes), "The mask is another model's."
        )
    return Value.made(FoldMask(), weight, mask)


def _normed(v: Value, g: Value, name: str) -> Value:
    shape, scale = v.tensor.shape, g.tensor
    scale_shape = scale.shape
    if len(scale.shape) != len(shape):  # a scalar, or a vector that does not name its axis
        axes = [axis for axis, size in enumerate(shape) if size == scale.count]
        if scale.count > 1 and len(axes) != 1:
            raise MappingError(
                f"'{name}' uses weight norm, but the shapes do not tell over which axis.",
                "Remove the weight norm in its framework, or pass --no-fold.",
            )
        scale_shape = tuple(scale.count if [axis] == axes else 1 for axis in range(len(shape)))
    return Value.made(FoldWeightNorm(scale_shape), v, g)


def _is_scale(g: Tensor, v: Tensor) -> bool:
    if len(g.shape) == len(v.shape):
        return g.count <= max(g.shape, default=1) and all(
            a in (1, b) for a, b in zip(g.shape, v.shape)
        )
    return g.count == 1 or (len(g.shape) == 1 and g.count in v.shape)


def fold_masks(values: dict[str, Value]) -> dict[str, Value]:
    """Each `weight_orig` and `weight_mask` becomes one `weight`."""
    found = {}
    for name, value in values.items():
        if name.endswith("_orig") and (mask := f"{name[:-5]}_mask") in values:
            found[name] = _Fold(name[:-5], (mask,), _masked(value, values[mask], name))
    return _replaced(values, found)


def reparametrised(values: Mapping[str, Value]) -> dict[str, list[str]]:
    """Each weight that a model computes from other tensors, with the names of those."""
    groups: dict[str, list[str]] = {}
    for name, value in values.items():
        if "parametrizations." in name and (match := _PARAMETRIZED.fullmatch(name)):
            groups.setdefault(match[1] + match[2], []).append(name)
        elif name.endswith("_u"):
            dense = name[:-2]
            if originals := [n for n in (f"{dense}_orig", f"{dense}_bar") if n in values]:
                groups[dense] = [
                    originals[0],
                    name,
                    *(n for n in (f"{dense}_v", dense) if n in values),
                ]
        elif name.endswith("_v") and "weight" in name.rpartition(".")[2]:
            dense, g = name[:-2], f"{name[:-2]}_g"
            if g in values and dense not in values and _is_scale(values[g].tensor, value.tensor):
                groups[dense] = [name, g]
    return groups


def unfolded(values: Mapping[str, Value]) -> list[str]:
    """One tensor for each weight that is not stored as its layer uses it."""
    firsts = [names[0] for names in reparametrised(values).values()]
    return list(dict.fromkeys([*firsts, *(n for n in values if n.endswith("weight_orig"))]))


def require_like(values: Mapping[str, Value], template: Mapping[str, Value], no_fold: bool) -> None:
    """The raw part of a weight has its shape, so it would pair with a plain one."""
    ours = [name for name in unfolded(values) if name not in template]
    if len(ours) > len([name for name in unfolded(template) if name not in values]):
        raise MappingError(
            "These are not the weights that their layers compute with, and the template has too "
            f"few layers that are parametrised alike:\n{listed(ours)}",
            "Leave out --no-fold."
            if no_fold
            else "Remove the parametrisation in the source's framework, and save again.",
        )


def _parts(dense: str, names: list[str]) -> dict[str, str]:
    """The tensors of a weight, by what follows its own name."""
    prefix = "{}{}parametrizations.{}.".format(*dense.rpartition("."))
    return {name.removeprefix(prefix if name.startswith(prefix) else dense): name for name in names}


def norm_parts(values: Mapping[str, Value]) -> dict[str, list[str]]:
    """Each normed weight, with its parts: v and g of a weight norm, or W, u and v of a spectral."""
    found = {}
    for dense, names in reparametrised(values).items():
        parts = _as(_parts(dense, names), (*_WEIGHT_NORM, *_SPECTRAL_NORM))
        tensors = [values[name].tensor for name in parts]
        if len(parts) == 3 or (parts and _is_scale(tensors[1], tensors[0])):
            found[dense] = parts
    return found


def norm_axis(parts: list[Value], stated: int | None = None) -> int:
    """The axis along which g or u lies, or -1 for a single g. `stated` settles a doubt."""
    shape, vector = parts[0].tensor.shape, parts[1].tensor
    if len(parts) == 2 and vector.count == 1 and (not vector.shape or 1 not in shape):
        return -1
    is_in_place = len(vector.shape) == len(shape)
    sizes = vector.shape if is_in_place and vector.count > 1 else shape
    axes = [axis for axis, size in enumerate(sizes) if size == vector.count] or [0]
    return stated % len(shape) if stated is not None and stated % len(shape) in axes else axes[0]


def folded(parts: list[Value], axis: int) -> Value:
    """The plain weight that a norm's parts make."""
    if len(parts) == 3:
        return Value.made(FoldSpectralNorm(axis), *parts)
    sizes = enumerate(parts[0].tensor.shape)
    return Value.made(FoldWeightNorm(tuple(n if at == axis else 1 for at, n in sizes)), *parts)


def as_computed(
    values: Mapping[str, Value], axes: Mapping[str, int] = frozen({})
) -> dict[str, Value]:
    """The values with each normed weight in place of its parts. Only `axes` make them exact."""
    found = {}
    for dense, names in norm_parts(values).items():
        parts = [values[name] for name in names]
        value = folded(parts, norm_axis(parts, axes.get(dense)))
        found[names[0]] = _Fold(dense, tuple(names[1:]), value)
    return _replaced(dict(values), found)


def fold_norms(
    values: dict[str, Value], kind_of: Callable[[str, Value], str | None], turns_linear: bool
) -> dict[str, Value]:
    """Masks go first, since a norm's parts may be pruned. With `turns_linear`, it is (in, out)."""
    found = {}
    for dense, names in reparametrised(values).items():
        parts = {part: values[name] for part, name in _parts(dense, names).items()}
        if (part_names := _as(parts, _WEIGHT_NORM)) and _is_scale(
            part_names[1].tensor, part_names[0].tensor
        ):
            value = _normed(part_names[0], part_names[1], dense)
        elif part_names := _as(parts, _SPECTRAL_NORM):
            value = spectral_norm.normalised(
                dense, part_names, partial(kind_of, dense, part_names[0]), turns_linear
            )
        elif part_names := _as(parts, _OLD_SPECTRAL_NORM):
            value = Value.made(FoldSpectralNorm(None), *part_names)
        else:
            raise MappingError(
                f"'{dense}' is computed by a parametrisation that is unknown, from:\n"
                f"{listed(names)}",
                "Only the model's code knows it: remove it there (with "
                "remove_parametrizations) and save again. --no-fold keeps the parts, for a model "
                "that has the same one.",
            )
        found[names[0]] = _Fold(dense, tuple(names[1:]), value)
    return _replaced(values, found)


def _as(parts: Mapping[str, _Part], spellings: tuple[tuple[str, ...], ...]) -> list[_Part]:
    """The parts in a spelling's order, if they are exactly those."""
    return next(
        ([parts[n] for n in spelling] for spelling in spellings if parts.keys() == set(spelling)),
        [],
    )


def _replaced(values: dict[str, Value], found: dict[str, _Fold]) -> dict[str, Value]:
    if not found:
        return values
    partners = {partner for fold in found.values() for partner in fold.partners}
    result: dict[str, Value] = {}
    for name, value in values.items():
        if name in found:
            add_value(result, found[name].dense, found[name].value)
        elif name not in partners:
            add_value(result, name, value)
    return result


def apply_masks(
    values: dict[str, Value], masks: Mapping[str, Tensor], label: str
) -> dict[str, Value]:
    """A mask is named as its weight, as that with `_mask`, or as the layer."""
    by_bare_name = dict(zip(unwrapped(list(values)), values))
    result, unmatched = dict(values), []
    for name, (stored, mask) in zip(unwrapped(list(masks)), masks.items()):
        stem = re.sub(r"[._]mask$", "", name)
        weight = next(
            (by_bare_name[n] for n in (name, stem, f"{stem}.weight") if n in by_bare_name), None
        )
        if weight is None:
            unmatched.append(name)
        else:
            result[weight] = _masked(values[weight], Value.read(ReadMask(stored), mask), weight)
    if unmatched:
        raise MappingError(
            f"{label}: these masks match no weight:\n{listed(unmatched)}",
            "Name each as its weight (fc.weight or fc.weight_mask).",
        )
    return result
