"""The batches that both models are fed. Images have their channels first."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, count

from ..checkpoint.views import folding
from ..checkpoint.weights import open_weights
from ..common.errors import UsageError
from ..common.lazy import Array, np
from ..common.names import is_library, split_leaf
from ..frameworks import own_process, processes
from ..planning.layers.layer_finder import default_settings, find_layers
from ..planning.plan import Plan
from ..tensors import boxes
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
from .live_model import LOADING, Side, is_image
from .own_inputs import like_the_example, rarer_shapes, usual_shapes, with_further_inputs
from .progress import Progress
from .request import ModelRequest

_TABLE = re.compile("emb|wte", re.IGNORECASE)
_TOKEN_TABLE = re.compile("word|tok(?!en_type)|wte|vocab|shared", re.IGNORECASE)
_OF_THE_FORM = ("TypeError", "KeyError", "AttributeError")  # errors that no other size would end
_MOST_ALIKE = 20  # refusals in the very same words, after which the size is not the cause
_OTHER_SEEDS = 1000  # far from those that a proof takes


def candidates(
    plan: Plan, source: Side, request: ModelRequest, target: Side | None = None
) -> Iterator[list[Batch]]:
    """Sets of batches, best first. Only for a user's model with no inputs are there several."""
    random = np.random.default_rng([request.seed, 3])
    exemplary = next((side for side in (source, target) if side and side.example), None)
    if exemplary and not (request.inputs or request.input_shape):
        is_last = exemplary.takes_channels_last
        example = {n: channels_first(a, plan, is_last) for n, a in exemplary.example.items()}
        batches = like_the_example(example, random, vocabulary_of(plan, source))
        yield batches
        if exemplary is source:
            return
        largest = max(example, key=lambda name: example[name].size)
        yield [{largest: batch[largest]} for batch in batches]
    shapes = {name: value.tensor.shape for name, value in plan.parity.source_values.items()}
    for batches in _first_inputs(plan, source, request):
        required = () if request.inputs or source.example else source.required
        yield from with_further_inputs(batches, required, shapes, random)


def is_given(request: ModelRequest, *sides: Side | None) -> bool:
    """Return whether the user has said what the models take."""
    return bool(request.inputs or request.input_shape or any(s and s.example for s in sides))


def _first_inputs(plan: Plan, source: Side, request: ModelRequest) -> Iterator[list[Batch]]:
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


def more_like(batch: Batch, sides: tuple[Side, Side], request: ModelRequest) -> Iterator[Batch]:
    """Further random batches of the same names, shapes and dtypes, unless it is the user's own."""

    def form(example: Batch) -> list[object]:
        return [(name, values.shape, values.dtype) for name, values in example.items()]

    for seed in () if request.inputs else count(request.seed + _OTHER_SEEDS):
        sets = candidates(sides[0].plan, sides[0], request._replace(seed=seed), sides[1])
        at = -1 if is_given(request._replace(input_shape=None), *sides) else 0
        yield next(batches[at] for batches in sets if form(batches[0]) == form(batch))


def _first_layer(plan: Plan, source: Side) -> tuple[int, list[tuple[int, ...]]]:
    """The vocabulary (0 for floats) and the input shapes that the model's layers suggest."""
    if plan.known and (vocabulary := plan.known.settings().get("vocab")):
        return vocabulary, [(2, 8)]
    values = folding.as_computed(plan.parity.source_values)
    layers, _ = find_layers(values, source.convention)
    said = {pair.source.module: pair.kind for pair in plan.parity.layers}
    shapes: list[tuple[int, ...]] = []
    vocabularies, rarer = [], list[tuple[int, ...]]()
    for layer in layers:
        reading = next(
            (r for r in layer.readings if r.kind.name == said.get(layer.module)), layer.readings[0]
        )
        kind = reading.kind.name
        weight = next(iter(layer.roles(reading, values, default_settings()).values())).tensor.shape
        if kind == "embedding" or (
            len(layer.readings) > 1
            and len(weight) == 2
            and layer is layers[0]
            and not said.get(layer.module)
        ):
            vocabularies.append(weight[0])
        if "conv" in kind:
            channels = weight[0 if "transpose" in kind else 1]
            shapes += usual_shapes(channels, len(weight) - 2)
            others = [value.tensor.shape for value in values.values() if not rarer]
            rarer = rarer or list(rarer_shapes(channels, weight[2:], others))
        elif len(weight) == 2:
            flat, sequence = (2, weight[1]), (2, 5, weight[1])
            shapes += [flat, sequence] if kind == "linear" else [sequence, flat]
    vocabulary = _vocabulary(plan.parity.source_values, vocabularies)
    tokens = [(2, 8), (2, 4), (2, 1)] if vocabulary else []
    likely = list(dict.fromkeys([*tokens, *shapes]))[:60]
    return vocabulary, list(dict.fromkeys([*likely, *rarer]))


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
    if not name or not size or is_given(request, source, target):
        return batches
    if batches[0][name].shape[2:] == size:
        return batches
    real = with_images(np.random.default_rng([request.seed, 2]), batches[0], size)
    try:
        source.run(folder, real, [])
        if target and not target.variant:
            target.try_inputs(folder, real)
    except processes.Refused:
        return batches
    return [real]


def accepted_batches(
    plan: Plan, source: Side, request: ModelRequest, folder: str, target: Side | None = None
) -> tuple[list[Batch], list[Finding]]:
    """Load the source's model, and find inputs that it takes, and if possible the target too."""
    tried = _announced(candidates(plan, source, request, target))
    batches, findings = _for_the_source(source, tried, request, folder)
    if findings or not target or target.variant:
        return batches, findings
    target.offered_form = source.form
    causes: Counter[str] = Counter()
    for others in chain([batches], tried):
        try:
            target.try_inputs(folder, others[0])
        except processes.Refused as error:
            causes[error.cause] += 1
            if error.cause.startswith(_OF_THE_FORM) or causes[error.cause] > _MOST_ALIKE:
                break
            continue
        try:
            if others is not batches and not source.variant:
                source.try_inputs(folder, others[0])
            return others, []
        except processes.Refused:
            if target.convention.channels_last:  # there, the first input settles a model's shapes
                target.build_again()
    return batches, []


def _announced(sets: Iterator[list[Batch]]) -> Iterator[list[Batch]]:
    progress = Progress()
    for batches in sets:
        shapes = ", ".join(boxes.show(values.shape) for values in batches[0].values())
        progress.say(f"Looking for inputs that both models take: trying {shapes}.")
        yield batches


def _for_the_source(
    source: Side, sets: Iterator[list[Batch]], request: ModelRequest, folder: str
) -> tuple[list[Batch], list[Finding]]:
    """Load it, and return the first batches that it takes, or what is wrong with its file."""
    refusal, misfits, loaded = None, None, False
    is_settled = source.variant or is_given(request, source)
    for batches in sets:
        try:
            if not loaded and (findings := source.load(folder, batches[0])):
                # Its shapes may follow from its first input, and then another size changes them.
                is_by_shapes = all(found.tensor.startswith(LOADING) for found in findings)
                is_new = not misfits or findings != misfits[1]
                misfits = misfits or (batches, findings)
                if is_settled or not (is_by_shapes and is_new):
                    return misfits
                source.build_again()
                continue
            loaded = True
            if not source.variant:
                source.try_inputs(folder, batches[0])
            return batches, []
        except processes.Refused as error:
            refusal = refusal or error
    if misfits and not loaded:
        return misfits
    if refusal and (is_settled or (refusal.lacks_memory and not loaded)):
        raise refusal
    raise CannotRun(
        "No input that was tried suits the source's model"
        + (f". With the first, {refusal.problem}" if refusal else "."),
        f"Pass --input-shape, or --inputs FILE.npz. {example_advice(source)}".strip(),
    )


def example_advice(side: Side) -> str:
    """Return how to give a model of the user's an example input; "" for any other model."""
    place, _, function = side.spec["model"].rpartition(":")
    if own_process.held_for(side.spec["model"]):
        keyword = "inputs" if side.name == "source" else "target_inputs"
        return f"For other arguments, pass an example as {keyword}=."
    advice = f"For other arguments, define {function}_inputs() in {place}, and return an example."
    return advice if side.is_own and not side.example else ""
