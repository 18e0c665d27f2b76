"""Folds pruning masks and weight norm into plain dense weights."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping

from ..core import boxes, views
from ..core.computed import Combined, WeightNorm
from ..core.errors import MappingError, listed
from ..core.names import unwrapped
from ..core.tensor import Tensor
from .plan import Value, add_value, merged

_PARAMETRIZED = re.compile(r"(.*\.|)parametrizations\.([^.]+)\.original1")


def _masked(weight: Value, mask: Value, name: str) -> Value:
    if weight.tensor.shape != mask.tensor.shape:
        shapes = (boxes.show(value.tensor.shape) for value in (weight, mask))
        raise MappingError(
            "'{}' is {}, but its mask is {}.".format(name, *shapes), "The mask is another model's."
        )
    return merged([weight, mask], Combined(operator.mul, weight.tensor, mask.tensor), ["fold mask"])


def _normed(v: Value, g: Value, name: str) -> Value:
    shape, scale = v.tensor.shape, g.tensor
    if len(scale.shape) != len(shape):  # a scalar; or Paddle's vector, which does not name its axis
        axes = [axis for axis, size in enumerate(shape) if size == scale.count]
        if scale.count > 1 and len(axes) != 1:
            raise MappingError(
                f"'{name}' uses weight norm, but the shapes do not tell over which axis.",
                "Remove the weight norm in its framework, or pass --no-fold.",
            )
        scale = views.reshape(scale, [scale.count if [a] == axes else 1 for a in range(len(shape))])
    return merged([v, g], WeightNorm(v.tensor, scale), ["fold weight norm"])


def _is_scale(g: Tensor, v: Tensor) -> bool:
    if len(g.shape) == len(v.shape):
        return g.count <= max(g.shape, default=1) and all(
            a in (1, b) for a, b in zip(g.shape, v.shape)
        )
    return g.count == 1 or (len(g.shape) == 1 and g.count in v.shape)


def fold(values: dict[str, Value], weight_norm: bool = True) -> dict[str, Value]:
    """Masks first: the parts of a weight norm may themselves be pruned."""
    found = {}
    for name, value in values.items():
        # Spectral norm also has a weight_orig, but no mask.
        if name.endswith("_orig") and (mask := f"{name[:-5]}_mask") in values:
            found[name] = (name[:-5], mask, _masked(value, values[mask], name))
    values, found = _replaced(values, found), {}
    for name, value in values.items() if weight_norm else ():
        if match := _PARAMETRIZED.fullmatch(name):
            dense, g = match[1] + match[2], f"{name[:-1]}0"
        elif name.endswith("_v") and "weight" in name.rpartition(".")[2]:
            dense, g = name[:-2], f"{name[:-2]}_g"
        else:
            continue
        if g in values and dense not in values and _is_scale(values[g].tensor, value.tensor):
            found[name] = (dense, g, _normed(value, values[g], name))
    return _replaced(values, found)


def _replaced(
    values: dict[str, Value], found: dict[str, tuple[str, str, Value]]
) -> dict[str, Value]:
    if not found:
        return values
    partners = {partner for _, partner, _ in found.values()}
    result: dict[str, Value] = {}
    for name, value in values.items():
        if name in found:
            add_value(result, found[name][0], found[name][2])
        elif name not in partners:
            add_value(result, name, value)
    return result


def apply_masks(
    values: dict[str, Value], masks: Mapping[str, Tensor], label: str
) -> dict[str, Value]:
    """A mask is named as its weight, as that with `_mask`, or as the layer."""
    by_bare_name = dict(zip(unwrapped(list(values)), values))
    result, unmatched = dict(values), []
    for name, mask in zip(unwrapped(list(masks)), masks.values()):
        stem = re.sub(r"[._]mask$", "", name)
        weight = next(
            (by_bare_name[n] for n in (name, stem, f"{stem}.weight") if n in by_bare_name), None
        )
        if weight is None:
            unmatched.append(name)
        else:
            result[weight] = _masked(values[weight], Value(mask, ()), weight)
    if unmatched:
        raise MappingError(
            f"{label}: these masks match no weight:\n{listed(unmatched)}",
            "Name each as its weight (fc.weight or fc.weight_mask).",
        )
    return result
