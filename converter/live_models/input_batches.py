"""Random batches of tokens, images and sound, of the sizes that a model's settings state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import prod
from typing import TypeAlias

from ..common.lazy import Array, np
from ..common.records import Config
from ..registry.settings import Settings

Batch: TypeAlias = dict[str, Array]
BATCHES = 3
_SPECIAL_TOKENS = 3  # the lowest ids, among which is padding
_FEW_TOKENS = 100  # which any vocabulary has
_USUAL_SIDE = 224
_MANY_PIXELS = 400 * 400
_FRAMES = 16  # that a model's convolutions make of raw sound


def token_ids(random: np.random.Generator, vocabulary: int, shape: tuple[int, ...]) -> Array:
    """None is a special token, unless there are hardly any others."""
    return random.integers(_SPECIAL_TOKENS * (vocabulary > 2 * _SPECIAL_TOKENS), vocabulary, shape)


def token_batch(
    random: np.random.Generator, settings: Settings, spec: Config, number: int
) -> Batch:
    """The first batch is full. In the others, all rows but the first are padded on the right."""
    length = max(1, min(16 - 3 * number, (settings.get("positions") or 99) - 2))
    shape, vocabulary = (2 + (number == 1), length), settings["vocab"]
    lengths = np.full((shape[0], 1), length)
    if number and length > 1:
        lengths[1:] = random.integers((length + 1) // 2, length, (shape[0] - 1, 1))
    mask = (np.arange(length) < lengths).astype("i8")
    ids = token_ids(random, vocabulary, (2, *shape))
    if "first_token" in spec:
        ids[:, :, 0] = spec["first_token"]
    if "last_token" in spec:  # some heads read the text's end, and find it by this token
        np.put_along_axis(ids[0], mask.sum(1, keepdims=True) - 1, spec["last_token"], 1)
    made = {
        "input_ids": ids[0],
        "attention_mask": mask,
        "token_type_ids": random.integers(0, settings.get("token_types") or 1, shape),
        "decoder_input_ids": ids[1],
    }
    for name, sizes in spec.get("floats", {}).items():  # images or sound beside the tokens
        made[name] = random.standard_normal((shape[0], *map(settings.size, sizes)), "f4")
    return {name: made[name] for name in spec["feeds"]}


def length_of(batch: Batch) -> int:
    """The number of tokens in each row of its first input; 0 if that holds no tokens."""
    first = next(iter(batch.values()))
    return int(first.shape[1]) if first.dtype.kind == "i" and first.ndim == 2 else 0


def first_row(batch: Batch) -> Batch:
    """Return a batch that holds only the first row of each input."""
    return {name: values[:1] for name, values in batch.items()}


def token_input(batch: Batch) -> str | None:
    """Return the name of the input that takes a text's tokens."""
    name = "input_ids" if "input_ids" in batch else next(iter(batch))
    return name if length_of({name: batch[name]}) and "decoder" not in name else None


def image_input(batch: Batch) -> str | None:
    """Return the name of the input that takes pictures."""
    return next(
        (n for n, array in batch.items() if array.dtype.kind == "f" and array.ndim == 4), None
    )


def with_images(random: np.random.Generator, batch: Batch, size: tuple[int, ...]) -> Batch:
    """Return the batch with other pictures, of this height and width. Large ones come alone."""
    name, rows = image_input(batch) or "", 1 if prod(size) > _MANY_PIXELS else None
    kept = {input_name: values[:rows] for input_name, values in batch.items()}
    made = {**kept, name: random.standard_normal((*kept[name].shape[:2], *size), "f4")}
    return _with_pixel_mask(made) if "pixel_mask" in made else made


def other_size(size: tuple[int, ...]) -> tuple[int, int]:
    """Return a size that is not square, and that the usual strides divide as they do this one."""
    height, width = size
    step = min(32, max(height // 2, 1))
    return height + (-step if height > 64 else step), width + (step if height > 64 else 2 * step)


def resized(
    random: np.random.Generator, batch: Batch, vocabulary: int, shape: tuple[int, int]
) -> Batch:
    """Other tokens in another shape. A first or last token that all rows share stays."""
    made: Batch = {}
    for name, values in batch.items():
        rows = values[np.arange(shape[0]) % len(values)]
        if values.dtype.kind == "i" and values.shape[1:] == (length_of(batch),):
            inner = values[:, 1:-1] if values.shape[1] > 2 else values
            if not made and vocabulary > inner.max():
                drawn = token_ids(random, vocabulary, shape)
            else:
                drawn = random.integers(inner.min(), inner.max() + 1, shape)
            for end in (0, -1):
                if (values[:, end] == values[0, end]).all():
                    drawn[:, end] = values[0, end]
            rows = drawn.astype(values.dtype)
        made[name] = rows
    return made


def configured(random: np.random.Generator, config: Config) -> Iterator[list[Batch]]:
    """Sets of batches for a library's model, by the keys of transformers' and timm's configs."""
    text, vision = config.get("text_config"), config.get("vision_config")
    if isinstance(text, dict) and isinstance(vision, dict):
        # A config's towers leave out the sizes that are their library's defaults.
        side = vision.get("image_size", _USUAL_SIDE)
        for batches in _configured_tokens(random, {"vocab_size": _FEW_TOKENS, **text}):
            images = {"pixel_values": (2, vision.get("num_channels", 3), side, side)}
            yield [batch | _floats(random, images) for batch in batches]
    elif isinstance(reader := config.get("encoder"), dict) and "image_size" in reader:
        sides = _sides(reader["image_size"])
        writer = {**config["decoder"], "is_encoder_decoder": True}
        pictures = {"pixel_values": (2, reader.get("num_channels", 3), *sides)}
        yield [_floats(random, pictures) | _decoded(random, writer) for _ in range(BATCHES)]
    elif "num_queries" in config:  # a detector, whose pictures are padded to one size
        images = {"pixel_values": (2, config.get("num_channels", 3), _USUAL_SIDE, _USUAL_SIDE)}
        yield [_with_pixel_mask(_floats(random, images)) for _ in range(BATCHES)]
    elif {"num_mel_bins", "max_source_positions"} <= config.keys():
        # Whisper's second convolution halves the frames, and their number is fixed.
        frames = {"input_features": (2, config["num_mel_bins"], 2 * config["max_source_positions"])}
        yield [_floats(random, frames) | _decoded(random, config) for _ in range(BATCHES)]
    elif "conv_stride" in config:
        sound = {"input_values": (2, _FRAMES * prod(config["conv_stride"]))}
        mask = {"attention_mask": np.ones(sound["input_values"], "i4")}
        # Models with a group norm are fed no mask, and their preprocessors give none.
        more = mask if config.get("feat_extract_norm") == "layer" else {}
        yield [_floats(random, sound) | more for _ in range(BATCHES)]
    elif "input_feat_per_channel" in config:
        frames = {"input_features": (2, 4 * _FRAMES, config["input_feat_per_channel"])}
        mask = {"attention_mask": np.ones((2, 4 * _FRAMES), "i4")}
        yield [_floats(random, frames) | mask | _decoded(random, config) for _ in range(BATCHES)]
    elif {"num_mel_bins", "max_length"} <= config.keys():
        spectrum = {"input_values": (2, config["max_length"], config["num_mel_bins"])}
        yield [_floats(random, spectrum) for _ in range(BATCHES)]
    elif "vocab_size" in config:
        yield from _configured_tokens(random, config)
    elif isinstance(stated := config.get("pretrained_cfg"), dict) and "input_size" in stated:
        yield [_floats(random, {"input": (2, *stated["input_size"])}) for _ in range(BATCHES)]
    elif "num_channels" in config:
        sides = _sides(config.get("image_size") or _USUAL_SIDE)
        video = [config["num_frames"]] if "num_frames" in config else []
        shape = (2, *video, config["num_channels"], *sides)
        yield [_floats(random, {"pixel_values": shape}) for _ in range(BATCHES)]


def _floats(random: np.random.Generator, shapes: Mapping[str, tuple[int, ...]]) -> Batch:
    return {name: random.standard_normal(shape, "f4") for name, shape in shapes.items()}


def _sides(size: int | list[int]) -> list[int]:
    return size if isinstance(size, list) else [size, size]


def _with_pixel_mask(batch: Batch) -> Batch:
    rows, _, height, width = batch["pixel_values"].shape
    return {**batch, "pixel_mask": np.ones((rows, height, width), "i8")}


def _decoded(random: np.random.Generator, config: Config) -> Batch:
    if not config.get("is_encoder_decoder"):
        return {}
    return {"decoder_input_ids": token_ids(random, config.get("vocab_size", _FEW_TOKENS), (2, 8))}


def _configured_tokens(random: np.random.Generator, config: Config) -> Iterator[list[Batch]]:
    """First with all the inputs that a text model may take, then with fewer."""
    known = {
        "vocab": "vocab_size",
        "positions": "max_position_embeddings",
        "token_types": "type_vocab_size",
    }
    settings = Settings({name: config.get(key) for name, key in known.items()})
    feeds = ["input_ids", "attention_mask"]
    feeds += ["decoder_input_ids"] if config.get("is_encoder_decoder") else []
    has_types = (settings.get("token_types") or 0) > 1
    for names in [[*feeds, "token_type_ids"], feeds] if has_types else [feeds]:
        yield [token_batch(random, settings, {"feeds": names}, number) for number in range(BATCHES)]
