"""Adds lower-casing and the stripping of accents to a SentencePiece model's own normalisation.

transformers does these before it calls the model, and KerasHub only calls the model. The rules
are a double-array trie over UTF-8, whose values are places in a list of replacements.
"""

import struct
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from ..common.errors import SourceError
from ..tensors.blobs import Blob, Bytes
from .containers.protobuf import Message, field

_NORMALIZER, _RULES = 3, 2  # the numbers of these fields
_BLOCK = 256  # units; a node's children lie in one block, each at its byte
_IS_A_VALUE, _HAS_A_VALUE = 1 << 31, 1 << 8
_PAST_THE_LETTERS = 0x30000


class Cleaning(NamedTuple):
    """What a tokenizer does to a text before its model's own rules apply."""

    lowers: bool
    strips_accents: bool
    replaced: Mapping[str, str]

    def of(self, text: str) -> str:
        """Return the cleaned text."""
        text = self.replaced.get(text, text)
        if self.strips_accents:
            parts = unicodedata.normalize("NFKD", text)
            text = "".join(part for part in parts if unicodedata.category(part)[0] != "M")
        return unicodedata.normalize("NFC", text.lower() if self.lowers else text)


def with_cleaning(model: Blob, cleaning: Cleaning) -> Blob:
    """Return a model that cleans a text first. Its own rules apply to each character."""
    try:
        stored = Message(model).message(_NORMALIZER).last(_RULES)
        rules = _joined(cleaning, _Trie(bytes(stored.read_all()) if stored else b""))
    except (struct.error, LookupError, ValueError, AttributeError, TypeError):
        raise SourceError(
            f"{model.label}: it is no SentencePiece model.", "Get a whole copy of it."
        ) from None
    # A message that occurs twice is merged, and its later values count.
    return Bytes(model.read_all() + field(_NORMALIZER, field(_RULES, _packed(rules))), model.label)


def _joined(cleaning: Cleaning, own_rules: "_Trie") -> dict[bytes, bytes]:
    rules = {}
    for text in [*map(chr, range(1, _PAST_THE_LETTERS)), *cleaning.replaced]:
        if unicodedata.category(text[0]) not in ("Cs", "Cn"):  # no surrogate, and assigned
            cleaned = "".join(map(own_rules.replacement_of, cleaning.of(text)))
            if cleaned != text:
                rules[text.encode()] = cleaned.encode()
    return rules


class _Trie:
    def __init__(self, data: bytes) -> None:
        size = int.from_bytes(data[:4], "little")
        self._units = struct.unpack_from(f"<{size // 4}I", data, 4) if size else ()
        self._texts = data[4 + size :]

    def replacement_of(self, character: str) -> str:
        if not (units := self._units):
            return character
        at = _offset(unit := units[0])
        for byte in character.encode():
            unit = units[at ^ byte]
            if unit & (_IS_A_VALUE | 0xFF) != byte:
                return character
            at ^= byte ^ _offset(unit)
        if not unit & _HAS_A_VALUE:
            return character
        start = units[at] & ~_IS_A_VALUE
        return self._texts[start : self._texts.index(0, start)].decode()


def _offset(unit: int) -> int:
    return unit >> 10 << (8 if unit & 1 << 9 else 0)


def _packed(rules: Mapping[bytes, bytes]) -> bytes:
    """Each inner node gets a block. The other nodes share blocks that hold only values."""
    inner = sorted({key[:length] for key in rules for length in range(len(key))})
    bases = {key: _BLOCK * (1 + number) for number, key in enumerate(inner)}
    first_leaf = _BLOCK * (1 + len(inner))
    leaves = sorted(rules.keys() - bases.keys())
    bases |= {key: first_leaf + number for number, key in enumerate(leaves)}
    units = [_IS_A_VALUE] * (first_leaf + _BLOCK * (1 + len(leaves) // _BLOCK))
    texts = bytearray()
    for key, base in bases.items():
        at, label = (bases[key[:-1]] ^ key[-1], key[-1]) if key else (0, 0)
        units[at] = (at ^ base) << 10 | _HAS_A_VALUE * (key in rules) | label
        if key in rules:
            units[base] = _IS_A_VALUE | len(texts)
            texts += rules[key] + b"\0"
    return struct.pack(f"<{1 + len(units)}I", 4 * len(units), *units) + texts
