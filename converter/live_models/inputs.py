"""The batches that both models are fed. Images have their channels first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from ..checkpoint.weights import open_weights
from ..common.errors import UsageError
from ..common.lazy import Array, np
from ..common.records import Config
from ..frameworks import processes
from ..planning.layer_finder import default_settings, find_layers
from ..planning.plan import Plan
from ..registry.settings import Settings
from .findings import CannotRun, Finding
from .live_model import Side, is_image
from .request import ModelRequest

Batch: TypeAlias = dict[str, Array]
_BATCHES = 3
_IMAGE_SIDES = (32, 28, 64, 16, 8, 224, 12, 24, 48, 96, 128, 6, 10, 14, 20, 256)


def candidates(plan: Plan, source: Side, request: ModelRequest) -> Iterator[list[Batch]]:
    """Sets of batches, best first. Only for a user's model with no inputs are there several."""
    random = np.random.default_rng(request.seed)
    if request.inputs:
        arrays = {
            name: t.numpy() for name, t in open_weights(request.inputs, ".").readable().items()
        }
        if not arrays:
            raise UsageError(f"--inputs {request.inputs}: it holds no arrays.")
        arrays = {name: a.astype("f4") if a.dtype == "f8" else a for name, a in arrays.items()}
        yield [{n: _channels_first(a, plan, source) for n, a in arrays.items()}]
        return
    vocabulary, shapes = _first_layer(plan, source)
    if request.input_shape:
        shapes = [
            _channels_first(np.broadcast_to(np.float32(0), request.input_shape), plan, source).shape
        ]
    elif plan.known and (spec := plan.known.source.architecture.document.get("inputs")):
        if spec["kind"] == "tokens":
            yield [
                _tokens(random, plan.known.settings(), spec, number) for number in range(_BATCHES)
            ]
            if not request.source_model:
                return
        else:
            shapes = [(spec.get("batch", 2), *map(plan.known.settings().size, spec["shape"]))]
    name = "pixel_values" if plan.known and not vocabulary else "input"
    for shape in shapes:
        # A first matrix with no bias may be an embedding or a linear layer, so both are tried.
        for count in dict.fromkeys([vocabulary if len(shape) < 3 else 0, 0]):
            yield [
                {
                    name: random.integers(0, count, shape)
                    if count
                    else random.standard_normal(shape, "f4")
                }
                for _ in range(_BATCHES)
            ]


def _channels_first(values: Array, plan: Plan, source: Side) -> Array:
    return np.moveaxis(values, -1, 1) if source.channels_last and is_image(values, plan) else values


def _tokens(random: np.random.Generator, settings: Settings, spec: Config, number: int) -> Batch:
    """The first batch is full; the others are padded on the right."""
    length = max(1, min(16 - 3 * number, (settings.get("positions") or 99) - 2))
    shape, vocabulary = (2 + (number == 1), length), settings["vocab"]
    lengths = random.integers((length + 1) // 2, length + 1, (shape[0], 1)) if number else length
    mask = np.broadcast_to(np.arange(length) < lengths, shape).astype("i8")
    ids = random.integers(
        min(3, vocabulary - 1), vocabulary, (2, *shape)
    )  # low ids are often padding
    if "first_token" in spec:
        ids[:, :, 0] = spec["first_token"]
    made = {
        "input_ids": ids[0],
        "attention_mask": mask,
        "token_type_ids": random.integers(0, settings.get("token_types") or 1, shape),
        "decoder_input_ids": ids[1],
    }
    return {name: made[name] for name in spec["feeds"]}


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
    tokens = [(2, 8), (2, 4), (2, 1)] if vocabularies else []
    return min(vocabularies, default=0), list(dict.fromkeys([*tokens, *shapes]))[:60]


def accepted_batches(
    plan: Plan, source: Side, request: ModelRequest, folder: str
) -> tuple[list[Batch], list[Finding]]:
    """Load the source's model, and find inputs that it takes."""
    refusal = None
    loaded = False
    for batches in candidates(plan, source, request):
        try:
            if not loaded and (findings := source.load(folder, batches[0])):
                return batches, findings
            loaded = True
            if not source.variant:
                source.run(folder, batches[0], [])
            return batches, []
        except processes.Refused as error:
            refusal = refusal or error
    if refusal and (source.variant or request.inputs or request.input_shape):
        raise refusal
    raise CannotRun(
        "No input that was tried suits the source's model"
        + (f" ({refusal.cause:.200})." if refusal else "."),
        "Pass --input-shape, or --inputs FILE.npz.",
    )
