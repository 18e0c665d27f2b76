"""A model folder's tokenizer as GGUF's metadata."""

from __future__ import annotations

import json
import struct
from typing import Any

from ...common.errors import OutputError
from ...common.records import Config, Json
from ...storage.folders import Folder
from ...tensors.blobs import Blob, Bytes
from ..containers.protobuf import Message
from . import splitters
from .header import ARRAY, BOOL, FLOAT32, INT32, STRING, UINT32, Entry

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)  # as SentencePiece numbers them
SPECIAL = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}  # GGUF's words for them
PREFIX = "tokenizer.ggml."
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, struct.error)
_WITHOUT = (
    "Convert a copy of the folder without its tokenizer's files, or use llama.cpp's converter."
)


def metadata_of(folder: Folder, config: Config, rows: int) -> dict[str, Entry] | None:
    """None where the folder has no tokenizer. `rows` is the size of the model's vocabulary."""
    try:
        return _Vocabulary(folder, config).metadata(rows)
    except _MALFORMED as error:
        raise OutputError(
            f"{folder.label}: its tokenizer is damaged, or of a kind that is not written to GGUF.",
            _WITHOUT,
        ) from error


class _Vocabulary:
    """Each token's text, type and score, by its id."""

    def __init__(self, folder: Folder, config: Config) -> None:
        self._folder, self._config = folder, config
        self._whole, self._settings = (
            self._json("tokenizer.json"),
            self._json("tokenizer_config.json"),
        )
        self._tokens: dict[int, tuple[str, int, float]] = {}
        self._entries: dict[str, Entry] = {}

    def _json(self, name: str) -> Json:
        blob = self._folder.file(name)
        return dict(json.loads(blob.read_all())) if blob else {}

    def metadata(self, rows: int) -> dict[str, Entry] | None:
        """As `metadata_of`."""
        model, pieces = self._whole.get("model"), self._folder.file("tokenizer.model")
        if model and model.get("type", "BPE") != "BPE":
            raise ValueError
        if model and not model.get("byte_fallback"):
            splitter = splitters.name_of(self._whole["pre_tokenizer"])
            self._byte_level(model["vocab"], model["merges"], splitter)
        elif model:
            self._pieces_by_merges(model)
        elif pieces:
            self._sentencepiece(pieces)
        elif merges := self._folder.file("merges.txt"):
            lines = [
                own for own in merges.read_all().decode().splitlines() if own[:9] != "#version:"
            ]
            is_qwen = "qwen" in str(self._config.get("model_type"))
            self._byte_level(self._json("vocab.json"), lines, "qwen2" if is_qwen else None)
        else:
            return None
        self._add_tokens()
        self._list_tokens(rows)
        self._name_special_tokens()
        entries = {PREFIX + key: entry for key, entry in self._entries.items()}
        return {**entries, **self._chat_template()}

    def _byte_level(self, ids: Json, merges: list[Any], splitter: str | None) -> None:
        if splitter is None:
            raise OutputError(
                f"{self._folder.label}: its tokenizer splits a text in none of the ways that are "
                f"written to GGUF ({', '.join(splitters.SPLITTERS)}).",
                _WITHOUT,
            )
        self._tokens = {number: (text, NORMAL, 0.0) for text, number in ids.items()}
        pairs = [own if isinstance(own, str) else " ".join(own) for own in merges]
        self._entries.update(
            model=Entry("gpt2", STRING),
            pre=Entry(splitter, STRING),
            merges=Entry(pairs, ARRAY, STRING),
        )

    def _pieces_by_merges(self, model: Json) -> None:
        """llama.cpp joins the pair whose token scores highest, so earlier merges score higher."""
        ranks: dict[str, int] = {}
        for rank, pair in enumerate(model["merges"]):
            ranks.setdefault("".join(pair.split(" ") if isinstance(pair, str) else pair), rank)
        for text, number in model["vocab"].items():
            is_byte = len(text) == 6 and text.startswith("<0x") and text.endswith(">")
            score = -float(ranks.get(text, len(model["merges"])))
            self._tokens[number] = (text, BYTE if is_byte else NORMAL, score)
        steps = json.dumps([self._whole.get("normalizer"), self._whole.get("pre_tokenizer")])
        self._as_pieces('"Prepend"' in steps or ('"Metaspace"' in steps and '"never"' not in steps))

    def _sentencepiece(self, blob: Blob) -> None:
        model = Message(Bytes(blob.read_all(), blob.label))
        if model.message(2).integer(3, default=1) != 2:  # a unigram model, and not BPE
            raise ValueError
        for number, piece in enumerate(model.messages(1)):
            (score,) = struct.unpack("<f", piece.last(2, 0).to_bytes(4, "little"))
            self._tokens[number] = (piece.text(1), piece.integer(3, NORMAL), score)
        self._as_pieces(bool(model.message(3).integer(3, default=1)))

    def _as_pieces(self, starts_with_space: bool) -> None:
        self._entries.update(
            model=Entry("llama", STRING),
            pre=Entry("default", STRING),
            add_space_prefix=Entry(starts_with_space, BOOL),
        )

    def _add_tokens(self) -> None:
        added = {
            number: {"content": text} for text, number in self._json("added_tokens.json").items()
        }
        added.update(
            {int(n): own for n, own in self._settings.get("added_tokens_decoder", {}).items()}
        )
        added.update({own["id"]: own for own in self._whole.get("added_tokens", ())})
        for number, token in added.items():
            text, kind = token["content"], CONTROL if token.get("special") else USER_DEFINED
            if self._entries["model"].value == "llama" and kind == USER_DEFINED:
                text = text.replace("▁", " ")  # such a token is looked for in the raw text
            self._tokens[number] = (text, kind, self._tokens.get(number, ("", 0, 0.0))[2])

    def _list_tokens(self, rows: int) -> None:
        """llama.cpp wants a token for each row. Gemma 3's tokenizer has one more, for images."""
        if beyond := [n for n, own in self._tokens.items() if n >= rows and own[1] == NORMAL]:
            raise OutputError(
                f"{self._folder.label}: its tokenizer has the id {max(beyond):,}, but the model "
                f"has only {rows:,} tokens.",
                "Put the model's own tokenizer beside it.",
            )
        listed = (self._tokens.get(n, (f"[PAD{n}]", UNUSED, -1e9)) for n in range(rows))
        texts, kinds, scores = map(list, zip(*listed))
        self._entries.update(
            tokens=Entry(texts, ARRAY, STRING), token_type=Entry(kinds, ARRAY, INT32)
        )
        if self._entries["model"].value == "llama":
            self._entries["scores"] = Entry(scores, ARRAY, FLOAT32)

    def _name_special_tokens(self) -> None:
        ids = {text: number for number, text in enumerate(self._entries["tokens"].value)}
        for role, word in SPECIAL.items():
            token, stated = (
                self._settings.get(f"{role}_token"),
                self._config.get(f"{role}_token_id"),
            )
            stated = stated[0] if isinstance(stated, list) and stated else stated
            number = ids.get(token["content"] if isinstance(token, dict) else token, stated)
            if type(number) is int and 0 <= number < len(self._entries["tokens"].value):
                self._entries[f"{word}_token_id"] = Entry(number, UINT32)
        processor = self._whole.get("post_processor") or {}
        templates = [
            own["single"] for own in processor.get("processors", [processor]) if "single" in own
        ]
        for role, end in (("bos", 0), ("eos", -1)):
            is_added = self._settings.get(f"add_{role}_token")
            if templates:
                is_added = "SpecialToken" in templates[0][end]
            elif is_added is None:
                is_added = (
                    role == "bos" and not self._whole and self._entries["model"].value == "llama"
                )
            self._entries[f"add_{role}_token"] = Entry(bool(is_added), BOOL)

    def _chat_template(self) -> dict[str, Entry]:
        blob = self._folder.file("chat_template.jinja")
        template = blob.read_all().decode() if blob else self._settings.get("chat_template")
        if isinstance(template, list):  # by name
            template = next((own["template"] for own in template if own["name"] == "default"), None)
        return {"tokenizer.chat_template": Entry(template, STRING)} if template else {}
