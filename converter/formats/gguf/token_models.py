"""The tokenizers of encoders and of T5, WordPiece and Unigram, as llama.cpp wants their tokens."""

import base64
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ...common.records import Json
from ..containers.protobuf import Message
from .header import ARRAY, BOOL, STRING, MetadataEntry

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)  # as SentencePiece numbers them
_UINT8 = 0
_WORD_START = "▁"
# Steps of a normaliser that only do what llama.cpp does to spaces.
_OF_SPACES = ("Strip", "Replace")
_FAIRSEQ = ("<s>", "<pad>", "</s>", "<unk>")  # XLM-R puts these in place of its first three pieces


class TokenModel(NamedTuple):
    """A vocabulary, with how llama.cpp is to use it."""

    tokens: dict[int, tuple[str, int, float]]  # each one's text, type and score
    entries: dict[str, MetadataEntry]
    differences: Sequence[str] = ()  # what the source's tokenizer does, and llama.cpp's does not


def word_pieces(ids: Json, normaliser: Json) -> TokenModel:
    """llama.cpp marks the pieces that start a word, where BERT marks the others."""
    tokens = {
        number: (
            text[2:] if text.startswith("##") and text[2:] else _WORD_START + text,
            NORMAL,
            0.0,
        )
        for text, number in ids.items()
    }
    lowers, strips = normaliser.get("lowercase", True), normaliser.get("strip_accents")
    differences = [] if lowers else ["keeps capital letters"]
    differences += ["keeps accents"] if lowers and strips is False else []
    entries = {"model": MetadataEntry("bert", STRING), "pre": MetadataEntry("default", STRING)}
    return TokenModel(tokens, entries, differences)


def unigram(whole: Json) -> TokenModel:
    """From a tokenizer.json."""
    model, normaliser = whole["model"], whole.get("normalizer") or {"normalizers": []}
    tokens = {
        number: (text, UNKNOWN if number == model.get("unk_id") else NORMAL, float(score))
        for number, (text, score) in enumerate(model["vocab"])
    }
    rules, differences = b"", []
    for step in normaliser.get("normalizers", [normaliser]):
        if step["type"] == "Precompiled":
            rules = base64.b64decode(step["precompiled_charsmap"] or "")
        elif step["type"] not in _OF_SPACES or step.get("content", " ") not in (" ", _WORD_START):
            differences.append(f"first changes the text ({step['type']!s:.40})")
    return TokenModel(tokens, _as_unigram(rules, True, True), differences)


def sentencepiece_unigram(model: Message, is_fairseqs: bool) -> TokenModel:
    """From SentencePiece's own file."""
    pieces = list(map(piece_of, model.messages(1)))
    if is_fairseqs:
        kinds = (CONTROL, CONTROL, CONTROL, UNKNOWN)
        first = [(text, kind, 0.0) for text, kind in zip(_FAIRSEQ, kinds)]
        pieces = [*first, *pieces[3:], ("<mask>", CONTROL, 0.0)]
    normaliser = model.message(3)
    rules = bytes(blob.read_all()) if (blob := normaliser.last(2)) else b""
    adds_space, joins_spaces = (bool(normaliser.integer(field, default=1)) for field in (3, 4))
    return TokenModel(dict(enumerate(pieces)), _as_unigram(rules, adds_space, joins_spaces))


def piece_of(piece: Message) -> tuple[str, int, float]:
    """Return the text, the type and the score of one of SentencePiece's tokens."""
    (score,) = struct.unpack("<f", piece.last(2, 0).to_bytes(4, "little"))
    return piece.text(1), piece.integer(3, NORMAL), score


def _as_unigram(rules: bytes, adds_space: bool, joins_spaces: bool) -> dict[str, MetadataEntry]:
    return {
        "model": MetadataEntry("t5", STRING),
        "pre": MetadataEntry("default", STRING),
        "add_space_prefix": MetadataEntry(adds_space, BOOL),
        "remove_extra_whitespaces": MetadataEntry(joins_spaces, BOOL),
        "precompiled_charsmap": MetadataEntry(list(rules), ARRAY, _UINT8),
    }
