"""Finds why two tensors differ, by computing each from the other or from values that agreed.

A cause is named only if that gives the tensor, value by value. Images have their channels first.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, permutations
from typing import NamedTuple

from ...common.lazy import Array, np
from . import operations
from .operations import ACTIVATIONS, NO_ACTIVATION, OF_ROWS
from .styles import divisors

_FITS = 1e-4  # of the largest value; GELU's two forms lie further apart
_SAMPLED = 4096  # values, for a test that goes value by value
_CHANNELS, _QUERIES = 3, 8  # that are tried of an image, and of a sequence
_BORDER = 3  # pixels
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
        ours, theirs = (_best(values, earlier) for values in (source, target))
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
        recipe = _chosen(chain(_activations(before, after, 0), _of_rows(before, after, 0)))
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
    recipe = _chosen(_activations(before, after, 0))
    return recipe.text if recipe else ""


def _sample(values: Array) -> Array:
    places = np.random.default_rng(0).integers(0, values.size, _SAMPLED)
    sampled: Array = (
        values[np.unravel_index(places, values.shape or (1,))] if values.ndim else values
    )
    return np.ravel(sampled).astype("f8")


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
    errors = [(error_of(recipe.wanted, recipe.made), recipe) for recipe in recipes]
    allowed = min(2 * min((error for error, _ in errors), default=1) + 1e-6, _FITS)
    return next(
        (recipe for error, recipe in errors if error <= allowed and np.ptp(recipe.wanted)), None
    )


def _best(values: Array, earlier: Sequence[Array]) -> Recipe | None:
    if not values.size or values.dtype.kind != "f":
        return None
    kinds = (_by_value, _by_place, _attentions)
    return next(filter(None, (_chosen(kind(values, earlier)) for kind in kinds)), None)


def _activations(before: Array, after: Array, start: object, of: str = "") -> Iterator[Recipe]:
    x, wanted = _sample(before), _sample(after)
    for name, activate in ACTIVATIONS.items():
        text = of if of and name == NO_ACTIVATION else f"{name} after {of}" if of else name
        yield Recipe(text, start, activate(x), wanted)


def _of_rows(before: Array, after: Array, start: object) -> Iterator[Recipe]:
    for name, apply in OF_ROWS.items() if before.ndim else ():
        yield Recipe(name, start, apply(before), after)


def _by_value(values: Array, earlier: Sequence[Array]) -> Iterator[Recipe]:
    """Yield activations of earlier values, and of their sums and products."""
    alike = [(at, x) for at, x in enumerate(earlier) if x.shape == values.shape]
    for at, x in alike[:_LAST]:
        yield from _activations(x, values, at)
        yield from _of_rows(x, values, at)
    wanted = _sample(values)
    for at, x in alike[:1]:
        for _, other in alike[1:]:
            yield from _activations(x + other, values, at, "a skip connection")
            terms = np.stack([_sample(x), _sample(other)], 1)
            shares = np.linalg.lstsq(np.nan_to_num(terms), np.nan_to_num(wanted), rcond=None)[0]
            text = "a skip connection that adds {:.3g} of the branch and {:.3g} of its input"
            yield Recipe(text.format(*shares), at, terms @ shares, wanted)
    for gate in earlier[:4:2]:
        if gate.ndim == values.ndim and all(a in (1, b) for a, b in zip(gate.shape, values.shape)):
            gates = _sample(np.broadcast_to(gate, values.shape))
            for name, activate in ACTIVATIONS.items():
                for _, other in alike[:_LAST]:
                    yield Recipe(
                        f"a gate with {name}", "gate", activate(gates) * _sample(other), wanted
                    )


def _by_place(values: Array, earlier: Sequence[Array]) -> Iterator[Recipe]:
    """Yield poolings and resizings of the last outputs, or of a skip connection's sum."""
    starts = list(enumerate(earlier[:1]))
    starts += [(0, earlier[0] + x) for x in earlier[1:] if x.shape == earlier[0].shape][:4]
    for at, x in starts:
        for activate in list(ACTIVATIONS.values())[:2] + [
            ACTIVATIONS[name] for name in ("`relu6`", "`silu`")
        ]:
            for text, made in operations.reductions(activate(x), values.shape):
                yield Recipe(text, at, made, values)
            if x.ndim == values.ndim == 4 and x.shape[1] <= values.shape[1]:
                part, size = activate(x[:1, :_CHANNELS]), values.shape[2:]
                # It may be joined with a skip connection, before it or after it.
                firsts = {0, values.shape[1] - x.shape[1]}
                for text, made in chain(
                    operations.poolings(part, size), operations.resizings(part, size)
                ):
                    for first in firsts:
                        yield Recipe(text, at, made, values[:1, first:][:, : made.shape[1]])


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
