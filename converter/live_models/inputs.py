"""The batches that both models are fed. Images have their channels first."""

import re
from collections.abc import Iterator, Mapping
from itertools import count

from ..checkpoint.weights import open_weights
from ..common.errors import UsageError
from ..common.lazy import Array, np
from ..common.names import is_library, split_leaf
from ..frameworks import processes
from ..planning.layers.layer_finder import default_settings, find_layers
from ..planning.plan import Plan
from ..tensors.values import Value
from .findings import CannotRun, Finding
from .input_batches import (
    BATCHES,
    Batch,
    configured,
    image_input,
    token_batch,
    token_ids,
    with_images,
)
from .live_model import Side, is_image
from .request import ModelRequest

# At 32, a ResNet's last image is one pixel, which hides its kernels' edges and its pooling.
_IMAGE_SIDES = (64, 32, 28, 16, 8, 224, 12, 24, 48, 96, 128, 6, 10, 14, 20, 256, 299, 240, 384)
_TABLE = re.compile("emb|wte", re.IGNORECASE)
_TOKEN_TABLE = re.compile("word|tok(?!en_type)|wte|vocab|shared", re.IGNORECASE)
_OTHER_SEEDS = 1000  # far from those that a proof takes


def candidates(plan: Plan, source: Side, request: ModelRequest) -> Iterator[list[Batch]]:
    """Sets of batches, best first. Only for a user's model with no inputs are there several."""
    random, is_last = np.random.default_rng(request.seed), source.takes_channels_last
    if request.inputs:
        arrays = {
            name: t.numpy() for name, t in open_weights(request.inputs, ".").readable().items()
        }
        if not arrays:
            raise UsageError(f"--inputs {request.inputs}: it holds no arrays.")
        arrays = {name: a.astype("f4") if a.dtype == "f8" else a for name, a in arrays.items()}
        yield [{n: channels_first(a, plan, is_last) for n, a in arrays.items()}]
        return
    vocabulary, shapes = _first_layer(plan, source)
    if request.input_shape:
        empty = np.broadcast_to(np.float32(0), request.input_shape)
        shapes = [channels_first(empty, plan, is_last).shape]
    elif plan.known and (spec := plan.known.source.architecture.declared.inputs):
        if spec["kind"] == "tokens":
            yield [
                token_batch(random, plan.known.settings(), spec, number)
                for number in range(BATCHES)
            ]
            if not request.source_model:
                return
        else:
            shapes = [(spec.get("batch", 2), *map(plan.known.settings().size, spec["shape"]))]
    config = request.arguments.config
    if isinstance(side := config.get("image_size"), int) and not request.input_shape:
        shapes[:0] = [(*shape[:2], side, side) for shape in shapes if len(shape) == 4][:1]
    if is_library(request.source_model or request.target_model) and not request.input_shape:
        yield from configured(random, config)
    name = "input"
    if plan.known and not vocabulary:
        name = plan.known.source.architecture.declared.inputs.get("feeds", ["pixel_values"])[0]
    for shape in shapes:
        # A first matrix with no bias may be an embedding or a linear layer, so both are tried.
        for tokens in dict.fromkeys([vocabulary if len(shape) < 3 else 0, 0]):
            yield [
                {
                    name: token_ids(random, tokens, shape)
                    if tokens
                    else random.standard_normal(shape, "f4")
                }
                for _ in range(BATCHES)
            ]
    for tokens in _unnamed_tokens(plan.parity.source_values):
        shape = request.input_shape or (2, 8)
        yield [{name: token_ids(random, tokens, shape)} for _ in range(BATCHES)]


def channels_first(values: Array, plan: Plan, takes_channels_last: bool) -> Array:
    """An input as batches hold it, from the way that a model takes it."""
    return np.moveaxis(values, -1, 1) if takes_channels_last and is_image(values, plan) else values


def vocabulary_of(plan: Plan, source: Side) -> int:
    """How many tokens the source's model knows; 0 if its tensors do not tell."""
    return _first_layer(plan, source)[0]


def more_like(batch: Batch, plan: Plan, source: Side, request: ModelRequest) -> Iterator[Batch]:
    """Further random batches of the same names, shapes and dtypes, unless it is the user's own."""

    def form(example: Batch) -> list[object]:
        return [(name, values.shape, values.dtype) for name, values in example.items()]

    for seed in () if request.inputs else count(request.seed + _OTHER_SEEDS):
        sets = candidates(plan, source, request._replace(seed=seed))
        yield next(batches[0] for batches in sets if form(batches[0]) == form(batch))


def _first_layer(plan: Plan, source: Side) -> tuple[int, list[tuple[int, ...]]]:
    """The vocabulary (0 for floats) and the input shapes that the model's layers suggest."""
    if plan.known and (vocabulary := plan.known.settings().get("vocab")):
        return vocabulary, [(2, 8)]
    layers, _ = find_layers(plan.parity.source_values, source.convention)
    said = {pair.source.module: pair.kind for pair in plan.parity.layers}
    shapes: list[tuple[int, ...]] = []
    vocabularies = []
    for layer in layers:
        reading = next(
            (r for r in layer.readings if r.kind.name == said.get(layer.module)), layer.readings[0]
        )
        kind = reading.kind.name
        weight = next(
            iter(layer.roles(reading, plan.parity.source_values, default_settings()).values())
        ).tensor.shape
        if kind == "embedding" or (
            len(layer.readings) > 1
            and len(weight) == 2
            and layer is layers[0]
            and not said.get(layer.module)
        ):
            vocabularies.append(weight[0])
        if "conv" in kind:
            channels = weight[0 if "transpose" in kind else 1]
            shapes += [(2, channels, *[side] * (len(weight) - 2)) for side in _IMAGE_SIDES]
        elif len(weight) == 2:
            flat, sequence = (2, weight[1]), (2, 5, weight[1])
            shapes += [flat, sequence] if kind == "linear" else [sequence, flat]
    vocabulary = _vocabulary(plan.parity.source_values, vocabularies)
    tokens = [(2, 8), (2, 4), (2, 1)] if vocabulary else []
    return vocabulary, list(dict.fromkeys([*tokens, *shapes]))[:60]


def _vocabulary(values: Mapping[str, Value], of_embeddings: list[int]) -> int:
    """The rows of the table that is named for tokens; or else ids that are safe for every table."""
    rows = {
        name: value.tensor.shape[0]
        for name, value in values.items()
        if len(value.tensor.shape) == 2
    }
    tables = {name: row_count for name, row_count in rows.items() if _TABLE.search(name)}
    named = [table for name, table in tables.items() if _TOKEN_TABLE.search(_last_levels(name))]
    return min(named or of_embeddings or tables.values(), default=0)


def _unnamed_tokens(values: Mapping[str, Value]) -> list[int]:
    """Any matrix with no bias may be the table, whatever its name. The largest comes first."""
    biased = {split_leaf(name)[0] for name, value in values.items() if len(value.tensor.shape) == 1}
    shapes = [value.tensor.shape for n, value in values.items() if split_leaf(n)[0] not in biased]
    return sorted({shape[0] for shape in shapes if len(shape) == 2}, reverse=True)[:3]


def _last_levels(name: str) -> str:
    return " ".join(re.split("[./]", name)[-3:])


def at_the_real_size(
    batches: list[Batch], source: Side, request: ModelRequest, folder: str, target: Side | None
) -> list[Batch]:
    """Return batches with pictures of the preprocessor's size, if the loaded source takes those.

    One batch stands for all, since each of its pixels has a part in the comparison.
    """
    name, size = image_input(batches[0]), request.image_size
    if not name or not size or request.inputs or request.input_shape:
        return batches
    if batches[0][name].shape[2:] == size:
        return batches
    real = with_images(np.random.default_rng([request.seed, 2]), batches[0], size)
    try:
        source.run(folder, real, [])
        if target and not target.variant:
            target.ask("try_inputs", inputs=target.feed(folder, real))
    except processes.Refused:
        return batches
    return [real]


def accepted_batches(
    plan: Plan, source: Side, request: ModelRequest, folder: str, target: Side | None = None
) -> tuple[list[Batch], list[Finding]]:
    """Load the source's model, and find inputs that it takes, and if possible the target too."""
    refusal, for_the_source = None, None
    loaded = False
    for batches in candidates(plan, source, request):
        try:
            if not loaded and (findings := source.load(folder, batches[0])):
                return batches, findings
            loaded = True
            if not source.variant:
                source.run(folder, batches[0], [])
            for_the_source = for_the_source or batches
            if target and not target.variant:
                target.ask("try_inputs", inputs=target.feed(folder, batches[0]))
            return batches, []
        except processes.Refused as error:
            refusal = refusal or error
    if for_the_source:
        return for_the_source, []
    is_settled = source.variant or request.inputs or request.input_shape
    if refusal and (is_settled or (refusal.lacks_memory and not loaded)):
        raise refusal
    raise CannotRun(
        "No input that was tried suits the source's model"
        + (f" ({refusal.cause:.200})." if refusal else "."),
        "Pass --input-shape, or --inputs FILE.npz.",
    )
