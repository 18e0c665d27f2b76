"""What a layer's name says: its words, its numbers, and its kind."""

import itertools
import os
import re
from functools import cache, lru_cache
from typing import NamedTuple

from ..common.records import Config
from ..tensors.tensor import Tensor
from . import documents
from .sections import Section

_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|[0-9]{1,18}")
_DIMENSIONS = re.compile(r"(?<=[A-Za-z])[123][dD](?![a-z])")  # conv2d is not the second conv


class Name(NamedTuple):
    """A layer's name, with synonyms reduced to one word."""

    tokens: tuple[str | int, ...]  # words and numbers, in order
    words: frozenset[str]
    numbered: frozenset[tuple[str, int]]  # such as conv1; never a list's index

    @property
    def family(self) -> tuple[str, ...]:
        """The same for names that differ only in their numbers."""
        return tuple(token if isinstance(token, str) else "#" for token in self.tokens)

    @property
    def numbers(self) -> tuple[int, ...]:
        """In order."""
        return tuple(token for token in self.tokens if isinstance(token, int))


@cache
def vocabulary() -> Section:
    """What words in names commonly mean, from `_words.yaml`."""
    return documents.load(os.path.join(documents.BUILT_IN, "conventions", "_words.yaml"))


@cache
def _meanings() -> dict[str, str | int]:
    meanings: dict[str, str | int] = {w: same[0] for same in vocabulary()["same"] for w in same}
    return meanings | {word: at for at, word in enumerate(vocabulary()["ordinals"], 1)}


@lru_cache(maxsize=4096)
def _level(text: str) -> tuple[str | int, ...]:
    tokens: list[str | int] = []
    for word in _TOKEN.findall(_DIMENSIONS.sub("", text)):
        token = int(word) if word.isdecimal() else _meanings().get(word.lower(), word.lower())
        if tokens and tokens[-1] in vocabulary()["qualifiers"] and isinstance(token, str):
            token = f"{tokens.pop()} {token}"
        tokens.append(token)
    return tuple(tokens)


def levels(label: str) -> list[str]:
    """A name, split at its dots and slashes."""
    return re.split(r"[./]", label)


def parse(label: str) -> Name:
    """The words and numbers of a layer's name."""
    parsed = [_level(level) for level in levels(label)]
    tokens = tuple(token for level in parsed for token in level)
    numbered = {
        (word, number)
        for level in parsed
        for word, number in itertools.pairwise(level)
        if isinstance(word, str) and isinstance(number, int)
        if word not in vocabulary()["containers"]
    }
    found = {token for token in tokens if isinstance(token, str)}
    for *phrase, meaning in vocabulary()["phrases"]:
        if tuple(phrase) in parsed:
            found.add(meaning)
    return Name(tokens, frozenset(found), frozenset(numbered))


def kind_hint(label: str) -> str | None:
    """`embed_proj` is a linear layer, and `output_embedding` an embedding."""
    named = [level for level in levels(label) if not level.isdecimal()]
    for token in reversed(_level(named[-1]) if named else ()):
        for kind, words in vocabulary()["kinds"].items():
            if token in words:
                return str(kind)
    return None


def fused_parts(label: str) -> list[str]:
    """The parts that a name such as `qkv` speaks of, in their order."""
    letters = re.sub(r"[^a-z]", "", levels(label)[-1].lower())
    found = (parts for key, parts in vocabulary()["fused"].items() if re.search(key, letters))
    return next(found, [])


def may_interleave(label: str, convention: str) -> bool:
    """Whether some library stores a fused layer of this name head by head."""
    known = vocabulary()["by_head"]
    return any(re.search(known[key], label) for key in ("any", convention) if key in known)


def is_output_layer(name: str) -> bool:
    """Whether its name is one that a language model's last layer has."""
    return bool(re.search(vocabulary()["output_layers"], name))


def is_statistic(name: str) -> bool:
    """Return whether a tensor is a batch norm's running statistic, which no optimizer trains."""
    return bool(re.search(vocabulary()["statistics"], name))


def is_buffer(name: str, tensor: Tensor) -> bool:
    """Whether a model could do without it in a file: nothing trains it."""
    side = max(tensor.shape, default=1)
    is_causal_mask = name.endswith(".bias") and side > 1 and tensor.shape == (1, 1, side, side)
    is_number = tensor.dtype.is_float or "complex" in tensor.dtype.name
    is_quantized = tensor.dtype.name.endswith("int8") and "weight" in name
    if not is_number and not is_quantized:
        return True
    return is_causal_mask or bool(re.search(vocabulary()["buffers"], name))


def is_transposed_linear(weight: str, config: Config) -> bool | None:
    """Whether this weight is stored as (in, out), as GPT-2's are. None outside those families."""
    about = vocabulary()["transposed_linear"]
    if config.get("model_type") not in about["model_types"]:
        return None
    return bool(re.search(about["weights"], weight))
