"""Finds why two tensors differ, by computing each from the other or from values that agreed.

A cause is named only if that gives the tensor, value by value. Images have their channels first.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, permutations, product
from math import prod
from typing import NamedTuple

from ...common.lazy import Array, np
from . import operations
from .operations import ACTIVATIONS, NO_ACTIVATION, OF_ROWS
from .styles import divisors

_FITS = 1e-4  # of the largest value; GELU's two forms lie further apart
_EXACT = 1e-6  # no later recipe could fit better
_SAMPLED = 2048  # values, for a test that goes value by value
_CHANNELS, _QUERIES = 2, 8  # that are tried of an image, and of a sequence
_BORDER = 3  # pixels
_SUMS = 4  # earlier values that are tried as a skip connection before a pooling
_BEFORE_POOLING = (NO_ACTIVATION, "`relu`", "`relu6`", "`silu`")
_LAST = 3  # layers whose outputs are tried as the start


class Recipe(NamedTuple):
    """A way to compute some of a tensor's values from earlier ones."""

    text: str
    start: object  # which earlier values; two recipes compare only if that is the same
    made: Array
    wanted: Array


def error_of(wanted: Array, made: Array) -> float:
    """Return the largest difference, as a share of the largest value."""
    with np.errstate(all="ignore"):
        gap = np.abs(wanted.astype("f8") - made).max(initial=0)
        return float(np.nan_to_num(gap / (np.abs(wanted).max(initial=0) or 1), nan=np.inf))


def fits(wanted: Array, made: Array) -> bool:
    """Return whether two arrays of one shape are the same but for rounding."""
    return error_of(wanted, made) < _FITS


def cause_before(source: Array, target: Array, earlier: Sequence[Array]) -> str:
    """Return why two inputs differ, or "". `earlier` has values that agreed, the latest first."""
    with np.errstate(all="ignore"):
        ours = _best(source, earlier)
        theirs = ours and _best(target, earlier)
        if ours and theirs and ours.start == theirs.start and ours.text != theirs.text:
            sides = {ours.text: "source", theirs.text: "target"}
            if sides.pop(NO_ACTIVATION, None):
                return "only the {1} applies {0}".format(*sides.popitem())
            return f"the source applies {ours.text}, and the target {theirs.text}"
        return cause_between(source, target)


def cause_between(source: Array, target: Array) -> str:
    """Return what makes one of two tensors from the other, or ""."""
    if source.shape != target.shape or not source.size:
        return ""
    if not np.isfinite(source).all() or not np.isfinite(target).all():
        return ""
    a, b = _sample(source), _sample(target)
    if affine := _affine(a, b):
        return f"the target has {affine}"
    for side, before, after in (("source", target, source), ("target", source, target)):
        by_value = _activations(_sample(before), _sample(after), 0)
        recipe = _chosen(chain(by_value, _of_rows(before, after, 0)))
        if recipe and recipe.text != NO_ACTIVATION:
            return f"only the {side} applies {recipe.text}"
    if source.ndim == 4 and source.shape[1] <= 4:
        by_channel = [
            _affine(_sample(source[:, c]), _sample(target[:, c])) for c in range(source.shape[1])
        ]
        if all(by_channel):
            return f"each channel is normalised otherwise; the target's first has {by_channel[0]}"
    if agree_inside(source, target):
        return "only the border differs, so the padding does"
    if error_of(np.sort(source, None), np.sort(target, None)) < _FITS / 10:
        return "they are the same values in another order"
    return ""


def agree_inside(source: Array, target: Array) -> bool:
    """Return whether two images or signals are the same but for their borders."""
    if source.shape != target.shape or source.ndim < 3:
        return False
    margins = [min(_BORDER, size // 3) for size in source.shape[2:]]
    inside = (..., *(slice(margin, -margin or None) for margin in margins))
    return any(margins) and bool(source[inside].any()) and fits(source[inside], target[inside])


def activation_between(before: Array, after: Array) -> str:
    """Return the name of the activation that makes one tensor of the other, or ""."""
    recipe = _chosen(_activations(_sample(before), _sample(after), 0))
    return recipe.text if recipe else ""


@lru_cache(maxsize=64)
def _places(shape: tuple[int, ...]) -> tuple[Array, ...]:
    flat = np.random.default_rng(0).integers(0, prod(shape), _SAMPLED)
    return np.unravel_index(np.sort(flat), shape)


def _sample(values: Array) -> Array:
    """Return the values at some places, which are the same for all arrays of one shape."""
    values = np.atleast_1d(values)
    sampled: Array = np.asarray(values[_places(values.shape)], "f8")
    return sampled


def _affine(a: Array, b: Array) -> str:
    if not np.ptp(a):
        return ""
    factor, shift = np.polyfit(a, b, 1)
    if error_of(b, factor * a + shift) > _FITS / 4 or not np.ptp(b):
        return ""
    is_shifted = bool(abs(shift) > 10 * _FITS * np.abs(b).max())
    changes = [f"a scale of {factor:.4g}"] * bool(abs(factor - 1) > 10 * _FITS)
    return " and ".join([*changes, *[f"a shift of {shift:.4g}"] * is_shifted])


def _chosen(recipes: Iterator[Recipe]) -> Recipe | None:
    """Return the first recipe that fits about as well as any."""
    errors = []
    for recipe in recipes:
        errors.append((error_of(recipe.wanted, recipe.made), recipe))
        if errors[-1][0] < _EXACT:
            break
    allowed = min(2 * min((error for error, _ in errors), default=1) + _EXACT, _FITS)
    return next(
        (recipe for error, recipe in errors if error <= allowed and np.ptp(recipe.wanted)), None
    )


def _best(values: Array, earlier: Sequence[Array]) -> Recipe | None:
    if not values.size or values.dtype.kind != "f":
        return None
    kinds = (_by_value, _by_place, _attentions)
    return next(filter(None, (_chosen(kind(values, earlier)) for kind in kinds)), None)


def _activations(x: Array, wanted: Array, start: object, of: str = "") -> Iterator[Recipe]:
    for name, activate in ACTIVATIONS.items():
        text = of if of and name == NO_ACTIVATION else f"{name} after {of}" if of else name
        yield Recipe(text, start, activate(x), wanted)


def _of_rows(before: Array, after: Array, start: object) -> Iterator[Recipe]:
    for name, apply in OF_ROWS.items() if 0 < before.ndim < 4 else ():
        rows, wanted = (x.reshape(-1, x.shape[-1])[:_QUERIES] for x in (before, after))
        yield Recipe(name, start, apply(rows), wanted)


def _by_value(values: Array, earlier: Sequence[Array]) -> Iterator[Recipe]:
    """Yield activations of earlier values, and of their sums and products."""
    alike = {
        at: _sample(np.broadcast_to(x, values.shape))
        for at, x in enumerate(earlier)
        if x.shape in (values.shape, values.shape[1:], (1, *values.shape[1:]))
    }
    wanted, latest = _sample(values), list(alike)[:_LAST]
    for at in latest:
        yield from _activations(alike[at], wanted, at)
        yield from _of_rows(np.broadcast_to(earlier[at], values.shape), values, at)
    for at in latest[:1]:
        for other in list(alike.values())[1:]:
            yield from _activations(alike[at] + other, wanted, at, "a skip connection")
            terms = np.nan_to_num(np.stack([alike[at], other], 1))
            shares = np.linalg.lstsq(terms, np.nan_to_num(wanted), rcond=None)[0]
            text = "a sum with a scale of {:.3g} on the last layer, and of {:.3g} on what it skips"
            yield Recipe(text.format(*shares), at, terms @ shares, wanted)
    for gate in earlier[:4:2]:
        if gate.ndim == values.ndim and all(a in (1, b) for a, b in zip(gate.shape, values.shape)):
            gates = _sample(np.broadcast_to(gate, values.shape))
            for name, activate in ACTIVATIONS.items():
                for at in latest:
                    yield Recipe(f"a gate with {name}", "gate", activate(gates) * alike[at], wanted)


def _by_place(values: Array, earlier: Sequence[Array]) -> Iterator[Recipe]:
    """Yield poolings and resizings of the last output, or of a skip connection's sum."""
    if not earlier or earlier[0].ndim < 3:
        return
    last, first_row = earlier[0][:1], values[:1]
    sums = (last + x[:1] for x in earlier[1:] if x.shape == earlier[0].shape)
    for x, name in product([last, *islice(sums, _SUMS)], _BEFORE_POOLING):
        activate = ACTIVATIONS[name]
        if first_row.size < x.size:
            for text, made in operations.reductions(activate(x), first_row.shape):
                yield Recipe(text, 0, made, first_row)
        if x.ndim == values.ndim == 4 and x.shape[1] <= values.shape[1]:
            part, size = activate(x[:, :_CHANNELS]), values.shape[2:]
            for text, made in chain(
                operations.poolings(part, size), operations.resizings(part, size)
            ):
                # It may be joined with a skip connection, before it or after it.
                for first in {0, values.shape[1] - x.shape[1]}:
                    yield Recipe(text, 0, made, first_row[:, first:][:, : made.shape[1]])


def _attentions(values: Array, earlier: Sequence[Array]) -> Iterator[Recipe]:
    if values.ndim != 3 or not earlier or earlier[0].shape[:2] != values.shape[:2]:
        return
    width, last = values.shape[2], earlier[0][0]
    outputs = [x[0] for x in earlier[:6:2] if x.shape == values.shape]
    parts = np.split(last, 3, -1) if last.shape[-1] == 3 * width else outputs
    for q, k, v in permutations(parts, 3):
        for heads in (1, *(count for count in divisors(width) if count <= min(32, width // 2))):
            for text, made in operations.attentions(q[:_QUERIES], k, v, heads):
                yield Recipe(text, "attention", made, values[0, :_QUERIES])
