"""Inputs for a model of the user's: more like its example, or guesses from its tensors' shapes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from math import isqrt

from ..common.lazy import Array, np
from ..tensors.boxes import Shape
from .input_batches import BATCHES, Batch, token_ids

# At 32, a ResNet's last image is one pixel, which hides its kernels' edges and its pooling.
_IMAGE_SIDES = (64, 32, 28, 16, 8, 224, 12, 24, 48, 96, 128, 6, 10, 14, 20, 256, 299, 240, 384)
_RARER_SIDES = (112, 160, 192, 227, 320, 448, 512, *range(4, 101))
_OBLONG = ((32, 100), (32, 128), (32, 320), (48, 320), (256, 192), (256, 128), (112, 96), (48, 96))
_SOUND = (8000, 16000)  # samples
_FEW = 16  # values; a smaller array is likely to be a size, a scale or a time
_MOST_GUESSES = 8  # of the further arguments, for one first argument
_TIME = re.compile(r"^t$|time|sigma|step|noise_level")
_LABEL = re.compile(r"^y$|label|class|speaker|spk|^sid$")
_CROSS_KEY = re.compile(r"(attn2|cross\w*)[./](to_k|k_proj|key|k)[./]")


def like_the_example(example: Batch, random: np.random.Generator, vocabulary: int) -> list[Batch]:
    """Return the example, and batches of its values in other orders.

    An array of one value, such as zeros, would hide faults, so it gets random ones instead.
    """
    first = next(iter(example))

    def made(name: str, values: Array, is_shuffled: bool) -> Array:
        is_float, is_constant = values.dtype.kind == "f", len(np.unique(values)) == 1
        if "mask" in name or (values.size < _FEW and name != first):
            return values
        if is_constant and is_float:
            return np.asarray(random.standard_normal(values.shape), "f4")
        if is_constant and name == first and vocabulary:
            return token_ids(random, vocabulary, values.shape).astype(values.dtype)
        if is_float and is_shuffled and np.isfinite(values).all():
            return random.permutation(values.ravel()).reshape(values.shape)
        return values

    return [
        {name: made(name, values, number > 0) for name, values in example.items()}
        for number in range(BATCHES)
    ]


def usual_shapes(channels: int, axes: int) -> list[Shape]:
    """Return the inputs to try first for a convolution over so many axes."""
    sound: list[Shape] = [(2, *mono, samples) for samples in _SOUND for mono in ((1,), ())]
    shapes: list[Shape] = [(2, channels, *[side] * axes) for side in _IMAGE_SIDES]
    return [*sound, *shapes] if (channels, axes) == (1, 1) else shapes


def rarer_shapes(channels: int, kernel: Shape, others: Sequence[Shape]) -> Iterator[Shape]:
    """Yield further inputs for a first convolution, starting with those that a table suggests."""
    rows = dict.fromkeys(shape[-2] for shape in others if len(shape) in (2, 3))
    if len(kernel) == 1:
        lengths = (count * stride for count in rows for stride in (1, 2) if count > _FEW)
        yield from ((2, channels, length) for length in islice(lengths, 2 * _MOST_GUESSES))
    if len(kernel) == 2:
        yield from usual_shapes(1, 1)[: 2 * len(_SOUND) * (channels == 1)]  # it may fold a signal
        patches = (count - tokens for count in rows for tokens in range(3) if count > 3)
        sides = [isqrt(n) * kernel[0] for n in patches if isqrt(n) ** 2 == n]
        sizes = [*zip(sides, sides), *_OBLONG, *zip(_RARER_SIDES, _RARER_SIDES)]
        yield from ((2, channels, *size) for size in sizes if max(size) <= 1024)


def with_further_inputs(
    batches: list[Batch],
    required: Sequence[str],
    shapes: Mapping[str, Shape],
    random: np.random.Generator,
) -> Iterator[list[Batch]]:
    """Yield the batches with a guess for each further parameter, by its name and the tensors."""
    if len(required) <= len(batches[0]) or len(batches[0]) > 1:
        yield batches
        return
    [first] = batches[0].values()
    guesses = [_guesses(name, first, shapes) for name in required[1:]]
    for chosen in islice(product(*guesses), _MOST_GUESSES):
        yield [
            dict(zip(required, [*batch.values(), *(_drawn(*guess, random) for guess in chosen)]))
            for batch in batches
        ]


def _guesses(name: str, first: Array, shapes: Mapping[str, Shape]) -> list[tuple[Shape, range]]:
    """Return shapes, each with the whole numbers to draw from. An empty range is for floats."""
    rows, floats = first.shape[:1], range(0)
    if _TIME.search(name):
        return [(rows, range(1, 20)), (rows, floats), ((*rows, 1), floats)]
    if "mask" in name:
        return [(first.shape[:2], range(1, 2))]
    if re.search(r"len(gth)?s?$", name):
        return [(rows, range(size, size + 1)) for size in dict.fromkeys(first.shape[1:])]
    labels = [(rows, range(2))] if _LABEL.search(name) else []
    if first.dtype.kind != "f":
        return [*labels, (first.shape, range(int(first.min()), int(first.max()) + 1))]
    keys = (shape for key, shape in shapes.items() if len(shape) == 2 and _CROSS_KEY.search(key))
    contexts = [((*rows, 5, width), floats) for width in dict.fromkeys(next(keys, ())[::-1])]
    return [*labels, *contexts, (first.shape, floats)]


def _drawn(shape: Shape, numbers: range, random: np.random.Generator) -> Array:
    if numbers:
        return random.integers(numbers.start, numbers.stop, shape)
    values = random.standard_normal(shape, "f4")
    return np.abs(values) if values.size < _FEW else values
