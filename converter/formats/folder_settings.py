"""What a model's folder says of how text and pictures go in, and how answers come out."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAlias

from ..common.errors import SourceError
from ..common.lazy import hashlib
from ..common.records import Config, Json
from ..tensors.blobs import Blob
from .file_names import VOCABULARIES, converter_file

Files: TypeAlias = Callable[[str], Blob | None]  # a folder's files, by their paths
Medium: TypeAlias = Literal["image", "audio"]

# The generation settings that a config.json may hold, with the value that each has if unsaid.
GENERATION_DEFAULTS: Config = {
    "do_sample": False, "num_beams": 1, "temperature": 1.0, "top_k": 50, "top_p": 1.0,
    "repetition_penalty": 1.0, "length_penalty": 1.0, "no_repeat_ngram_size": 0, "min_length": 0,
    "max_length": 20, "early_stopping": False, "num_return_sequences": 1,
    **dict.fromkeys((
        "max_new_tokens", "min_new_tokens", "min_p", "forced_bos_token_id", "forced_eos_token_id",
        "suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "stop_strings",
    )),
}  # fmt: skip
TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
_OF_A_TOKENIZER = (
    "do_lower_case", "strip_accents", "tokenize_chinese_chars", "add_prefix_space", "add_bos_token",
    "add_eos_token", "padding_side", "truncation_side", "model_max_length", "bos_token",
    "eos_token", "unk_token", "pad_token", "cls_token", "sep_token", "mask_token",
)  # fmt: skip
_STEPS = ("normalizer", "pre_tokenizer", "post_processor")  # of a tokenizer.json
_PROCESSORS = ("image_processor", "feature_extractor")  # transformers 5 nests these in one file
_OF_SENTENCES = ("sentence_bert_config.json", "1_Pooling/config.json")


class Vocabulary(NamedTuple):
    """The hash of one file's tokens in the order of their ids, or of its merges."""

    kind: str  # "tokens", "merges", or "pieces" for the bytes of a SentencePiece model
    size: int
    sha256: str


class FolderSettings(NamedTuple):
    """All of it is plain data, which a reference stores."""

    labels: Config
    generation: Config | None  # None where it is unknown
    token_ids: Config  # those of config.json
    chat_templates: Config  # by their names
    preprocessing: Config
    sentences: Config  # how sentence-transformers cuts and pools, by file
    tokenizer: Config
    vocabularies: Sequence[Vocabulary] = ()


def no_files(path: str) -> None:
    """The `Files` of a model that has no folder."""


def settings_in(files: Files, config: Config) -> FolderSettings:
    """Read a folder's settings. `config` is its config.json. A damaged file counts as absent."""
    settings, whole = json_in(files, "tokenizer_config.json"), json_in(files, "tokenizer.json")
    tokenizer = {key: _content(settings[key]) for key in _OF_A_TOKENIZER if key in settings}
    generation = json_in(files, "generation_config.json")
    return FolderSettings(
        {key: config[key] for key in ("id2label", "label2id", "problem_type") if config.get(key)},
        _telling(generation) or {key: config[key] for key in GENERATION_DEFAULTS if key in config},
        {key: config[key] for key in TOKEN_IDS if config.get(key) is not None},
        chat_templates_in(files),
        preprocessing_in(files),
        {name: found for name in _OF_SENTENCES if (found := json_in(files, name))},
        tokenizer | {key: whole[key] for key in _STEPS if whole.get(key)},
        [vocabulary_of(kind, entries) for _, kind, entries in vocabularies_in(files)],
    )


def preprocessing_in(files: Files) -> Json:
    """Return the settings of a folder's image processor or feature extractor."""
    found = json_in(files, "preprocessor_config.json")
    nested = json_in(files, "processor_config.json")
    for processor in (nested.get(key) for key in _PROCESSORS):
        found.update(processor if isinstance(processor, dict) else {})
    return _telling(found)


def generation_in(files: Files, config: Config) -> Json:
    """Return the config, as far as the folder's generation settings do not overrule it."""
    stated = {**config, **json_in(files, "generation_config.json")}
    return {key: value for key, value in stated.items() if value is not None}


def medium_of(preprocessing: Config) -> Medium | None:
    """Return what a preprocessor takes."""
    if "sampling_rate" in preprocessing:
        return "audio"
    return "image" if preprocessing.keys() & {"size", "crop_size", "image_mean"} else None


def medium_in(files: Files) -> Medium | None:
    """Return what a folder's preprocessor takes, or a preset's converter."""
    media: tuple[Medium, ...] = ("image", "audio")
    converted = (medium for medium in media if files(converter_file(medium)))
    return medium_of(preprocessing_in(files)) or next(converted, None)


def image_size_of(preprocessing: Config, config: Config) -> tuple[int, int] | None:
    """Return the height and width that a preprocessor, or timm's config, gives a square picture."""
    size = preprocessing.get("size") if preprocessing.get("do_resize", True) else None
    if preprocessing.get("do_center_crop", True):
        size = preprocessing.get("crop_size") or size
    if isinstance(stated := config.get("pretrained_cfg"), dict):
        size = size or stated.get("input_size")
    if isinstance(size, dict):
        size = [size.get(key, size.get("shortest_edge")) for key in ("height", "width")]
    sides: list[Any] = size[-2:] if isinstance(size, list) else [size, size]
    is_size = len(sides) == 2 and all(type(side) is int and 0 < side <= 2048 for side in sides)
    return (sides[0], sides[1]) if is_size else None


def has_tokenizer(files: Files) -> bool:
    """Whether a folder holds a vocabulary."""
    return any(files(name) for name in VOCABULARIES)


def vocabularies_in(files: Files) -> Iterator[tuple[str, str, Sequence[Any]]]:
    """Yield each file that holds a vocabulary, with its kind and its entries."""
    models = {
        "tokenizer.json": json_in(files, "tokenizer.json").get("model", {}),
        "vocab.json": {"vocab": json_in(files, "vocab.json")},
    }
    for name, model in models.items():
        with suppress(TypeError, LookupError, AttributeError):
            if tokens := _in_order(model["vocab"]):
                yield name, "tokens", tokens
            if pairs := [p if isinstance(p, str) else " ".join(p) for p in model["merges"]]:
                yield name, "merges", pairs
    if lines := _lines(files, "vocab.txt"):
        yield "vocab.txt", "tokens", lines
    if lines := _lines(files, "merges.txt"):
        yield "merges.txt", "merges", lines[lines[0].startswith("#version") :]
    for name in VOCABULARIES:
        if name.endswith((".model", ".spm")) and (blob := files(name)):
            yield name, "pieces", [hashlib.sha256(blob.read_all()).hexdigest()]


def vocabulary_of(kind: str, entries: Sequence[Any]) -> Vocabulary:
    """Return the hash of these entries."""
    return Vocabulary(kind, len(entries), hashlib.sha256(json.dumps(entries).encode()).hexdigest())


def _in_order(vocabulary: Any) -> list[str]:
    """A Unigram model lists its tokens with their scores, and the others map them to their ids."""
    if isinstance(vocabulary, list):
        return [token for token, *_ in vocabulary]
    return sorted(vocabulary, key=vocabulary.__getitem__)


def chat_templates_in(files: Files) -> Json:
    """Return a folder's chat templates by their names, from the file that transformers prefers."""
    tokenizer = json_in(files, "tokenizer_config.json")
    stated = json_in(files, "chat_template.json").get("chat_template")
    stated = _text(files, "chat_template.jinja") or stated or tokenizer.get("chat_template")
    if isinstance(stated, list):
        return {
            str(entry.get("name")): entry.get("template") for entry in stated if type(entry) is dict
        }
    return {"default": stated} if stated else {}


def _telling(settings: Json) -> Json:
    """Without the keys that only say which class or release wrote a file."""
    bookkeeping = ("_type", "_class", "_version", "auto_map", "use_cache", "mel_filters")
    return {
        k: value for k, value in settings.items() if k[:1] != "_" and not k.endswith(bookkeeping)
    }


def _content(token: Any) -> Any:
    return token.get("content") if isinstance(token, dict) else token


def _text(files: Files, name: str) -> str:
    blob = files(name)
    return (
        bytes(blob.read_all()).decode("utf-8-sig", "replace").replace("\r\n", "\n") if blob else ""
    )


def _lines(files: Files, name: str) -> list[str]:
    """A token may hold characters at which `splitlines` would cut."""
    text = _text(files, name).removesuffix("\n")
    return text.split("\n") if text else []


def json_in(files: Files, name: str) -> Json:
    """Return the object in one of a folder's JSON files; nothing if it is absent or damaged."""
    with suppress(ValueError, RecursionError, SourceError):
        if (blob := files(name)) and isinstance(content := json.loads(blob.read_all()), dict):
            return content
    return {}
