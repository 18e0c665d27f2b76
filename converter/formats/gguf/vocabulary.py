"""A model folder's tokenizer as GGUF's metadata."""

import json
import re
import struct
from typing import Any

from ...common.errors import OutputError
from ...common.records import Config, Json
from ...common.remarks import Code, Remark
from ...storage.folders import Folder
from ...tensors.blobs import Blob, Bytes
from ..containers.protobuf import Message
from ..file_names import NAMED_TEMPLATES
from ..folder_settings import chat_templates_in, json_in
from . import splitters, token_models
from .header import ARRAY, BOOL, FLOAT32, INT32, STRING, UINT32, MetadataEntry
from .token_models import BYTE, CONTROL, NORMAL, UNKNOWN, UNUSED, USER_DEFINED, TokenModel

SPECIAL = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}  # GGUF's words for them
PREFIX = "tokenizer.ggml."
TEMPLATE = "tokenizer.chat_template"
END_SLOTS = ("eot", "eom")  # llama.cpp stops at these too, as at the token `eos`
# It also stops at any token with one of these texts.
_KNOWN_ENDS = (
    "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>",
    "<end_of_turn>",
)  # fmt: skip
# By GGUF's words, one of which it misspells.
_OF_T5 = {"eos": "</s>", "unknown": "<unk>", "padding": "<pad>"}
_OF_ROBERTA = {**_OF_T5, "bos": "<s>", "seperator": "</s>"}
_OF_BERT = {"bos": "[CLS]", "eos": "[SEP]", "seperator": "[SEP]", "unknown": "[UNK]",
            "padding": "[PAD]", "mask": "[MASK]"}  # fmt: skip
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, struct.error)
_MARKING_SPACES = (
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
)
_WITHOUT = (
    "Convert a copy of the folder without its tokenizer's files, or use llama.cpp's converter."
)


def metadata_of(
    folder: Folder, config: Config, rows: int, remarks: list[Remark]
) -> dict[str, MetadataEntry] | None:
    """None where the folder has no tokenizer. `rows` is the size of the model's vocabulary."""
    try:
        return _Vocabulary(folder, config, remarks).metadata(rows)
    except _MALFORMED as error:
        raise OutputError(
            f"{folder.label}: its tokenizer is damaged, or of a kind that is not written to GGUF.",
            _WITHOUT,
        ) from error


class _Vocabulary:
    """Each token's text, type and score, by its id."""

    def __init__(self, folder: Folder, config: Config, remarks: list[Remark]) -> None:
        self._folder, self._config, self._remarks = folder, config, remarks
        self._whole, self._settings = (
            self._json("tokenizer.json"),
            self._json("tokenizer_config.json"),
        )
        self._tokens: dict[int, tuple[str, int, float]] = {}
        self._entries: dict[str, MetadataEntry] = {}

    def _json(self, name: str) -> Json:
        blob = self._folder.file(name)
        return dict(json.loads(blob.read_all())) if blob else {}

    def metadata(self, rows: int) -> dict[str, MetadataEntry] | None:
        """As `metadata_of`."""
        model, pieces = self._whole.get("model"), self._folder.file("tokenizer.model")
        if other := self._of_an_encoder(model):
            self._tokens, self._entries = other.tokens, other.entries
            for difference in other.differences:
                self._differs(difference)
        elif model and model.get("type", "BPE") != "BPE":
            raise ValueError
        elif model and not model.get("byte_fallback"):
            splitter = splitters.name_of(self._whole["pre_tokenizer"])
            self._byte_level(model["vocab"], model["merges"], splitter)
            self._check_steps(model, splitters.SPLITTERS[splitter or ""].prefers_whole_words)
        elif model:
            self._pieces_by_merges(model)
            self._check_steps(model, None)
        elif pieces:
            self._sentencepiece(pieces)
        elif merges := self._folder.file("merges.txt"):
            lines = [
                line for line in merges.read_all().decode().splitlines() if line[:9] != "#version:"
            ]
            is_qwen = "qwen" in str(self._config.get("model_type"))
            self._byte_level(self._json("vocab.json"), lines, "qwen2" if is_qwen else None)
        else:
            return None
        self._add_tokens()
        self._list_tokens(rows)
        self._name_special_tokens()
        self._name_separators()
        self._name_other_ends()
        entries = {PREFIX + key: entry for key, entry in self._entries.items()}
        return {**entries, **self._chat_templates()}

    def _of_an_encoder(self, model: Json | None) -> TokenModel | None:
        """Return the tokenizer if it is WordPiece or Unigram. Older files do not name the type."""
        if model and isinstance(model["vocab"], list):
            return token_models.unigram(self._whole)
        if model and "max_input_chars_per_word" in model:
            normaliser = self._whole.get("normalizer") or {"lowercase": False}
            return token_models.word_pieces(model["vocab"], normaliser)
        if model:
            return None
        if listed := self._folder.file("vocab.txt"):
            lines = listed.read_all().decode("utf-8-sig").removesuffix("\n").split("\n")
            ids = {line.removesuffix("\r"): number for number, line in enumerate(lines)}
            lowers = self._settings.get("do_lower_case", True)
            return token_models.word_pieces(ids, {**self._settings, "lowercase": lowers})
        for name in ("spiece.model", "sentencepiece.bpe.model"):
            if blob := self._folder.file(name):
                pieces = Message(Bytes(blob.read_all(), blob.label))
                return token_models.sentencepiece_unigram(pieces, name != "spiece.model")
        return None

    def _differs(self, cause: str) -> None:
        text = f"llama.cpp would give other tokens than the source's tokenizer, which {cause}."
        remedy = "Run the model in another library, or give llama.cpp the tokens' ids and no text."
        self._remarks.append(Remark(Code.LOST_TOKENIZER, text, ["tokenizer"], remedy))

    def _check_steps(self, model: Json, prefers_whole_words: bool | None) -> None:
        """llama.cpp normalises nothing, and its way of splitting decides how words are merged."""
        normaliser = self._whole.get("normalizer") or {"normalizers": []}
        for step in normaliser.get("normalizers", [normaliser]):
            marks_spaces = prefers_whole_words is None and step in _MARKING_SPACES
            if step["type"] != "NFC" and not marks_spaces:
                self._differs(f"first changes the text ({step['type']!s:.40})")
        if prefers_whole_words not in (None, bool(model.get("ignore_merges"))):
            self._differs(f"has ignore_merges: {str(not prefers_whole_words).lower()}")
        for key in filter(model.get, ("continuing_subword_prefix", "end_of_word_suffix")):
            self._differs(f"has a {key}")

    def _byte_level(self, ids: Json, merges: list[Any], splitter: str | None) -> None:
        if splitter is None:
            raise OutputError(
                f"{self._folder.label}: its tokenizer splits a text in none of the ways that are "
                f"written to GGUF ({', '.join(splitters.SPLITTERS)}).",
                _WITHOUT,
            )
        self._tokens = {number: (text, NORMAL, 0.0) for text, number in ids.items()}
        pairs = [merge if isinstance(merge, str) else " ".join(merge) for merge in merges]
        self._entries.update(
            model=MetadataEntry("gpt2", STRING),
            pre=MetadataEntry(splitter, STRING),
            merges=MetadataEntry(pairs, ARRAY, STRING),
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
        self._tokens = dict(enumerate(map(token_models.piece_of, model.messages(1))))
        normaliser = model.message(3)
        if (rules := normaliser.last(2)) and rules.size:
            self._differs(f"first changes the text ({normaliser.text(1):.40})")
        elif normaliser.integer(4, default=1):
            self._differs("first makes one space of several")
        self._as_pieces(bool(normaliser.integer(3, default=1)))

    def _as_pieces(self, starts_with_space: bool) -> None:
        self._entries.update(
            model=MetadataEntry("llama", STRING),
            pre=MetadataEntry("default", STRING),
            add_space_prefix=MetadataEntry(starts_with_space, BOOL),
        )

    def _add_tokens(self) -> None:
        added: dict[int, Json] = {
            number: {"content": text} for text, number in self._json("added_tokens.json").items()
        }
        added.update(
            {int(n): token for n, token in self._settings.get("added_tokens_decoder", {}).items()}
        )
        added.update({token["id"]: token for token in self._whole.get("added_tokens", ())})
        if self._entries["model"].value == "bert":  # vocab.txt does not say which are special
            marked = {token[0][1:]: number for number, token in self._tokens.items()}
            for text in filter(marked.__contains__, _OF_BERT.values()):
                added.setdefault(marked[text], {"content": text, "special": True})
        for number, token in added.items():
            text, kind = token["content"], CONTROL if token.get("special") else USER_DEFINED
            if (
                self._entries["model"].value == "t5"
                and self._tokens.get(number, "??")[1] == UNKNOWN
            ):
                continue
            if self._entries["model"].value == "llama" and kind == USER_DEFINED:
                text = text.replace("▁", " ")  # such a token is looked for in the raw text
            self._tokens[number] = (text, kind, self._tokens.get(number, ("", 0, 0.0))[2])

    def _list_tokens(self, rows: int) -> None:
        """llama.cpp wants a token for each row. Gemma 3's tokenizer has one more, for images."""
        if beyond := [n for n, token in self._tokens.items() if n >= rows and token[1] == NORMAL]:
            raise OutputError(
                f"{self._folder.label}: its tokenizer has the id {max(beyond):,}, but the model "
                f"has only {rows:,} tokens.",
                "Put the model's own tokenizer beside it.",
            )
        listed = (self._tokens.get(n, (f"[PAD{n}]", UNUSED, -1e9)) for n in range(rows))
        texts, kinds, scores = map(list, zip(*listed))
        self._entries.update(
            tokens=MetadataEntry(texts, ARRAY, STRING),
            token_type=MetadataEntry(kinds, ARRAY, INT32),
        )
        if self._entries["model"].value in ("llama", "t5"):
            self._entries["scores"] = MetadataEntry(scores, ARRAY, FLOAT32)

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
                self._entries[f"{word}_token_id"] = MetadataEntry(number, UINT32)
        processor = self._whole.get("post_processor") or {}
        templates = [
            step["single"] for step in processor.get("processors", [processor]) if "single" in step
        ]
        for role, end in (("bos", 0), ("eos", -1)):
            is_added = self._settings.get(f"add_{role}_token")
            if templates:
                is_added = "SpecialToken" in templates[0][end]
            elif is_added is None:
                is_added = (
                    role == "bos" and not self._whole and self._entries["model"].value == "llama"
                )
            self._entries[f"add_{role}_token"] = MetadataEntry(bool(is_added), BOOL)

    def _name_separators(self) -> None:
        """An encoder's text stands between two tokens, and a pair has one or two between."""
        ids = {text: number for number, text in enumerate(self._entries["tokens"].value)}
        kind = self._entries["model"].value
        if self._config.get("is_encoder_decoder") or "decoder_start_token_id" in self._config:
            usual, added = _OF_T5, ["eos"]
        elif kind == "bert":
            usual, added = _OF_BERT, ["bos", "eos"]
        elif kind == "t5" or "bert" in str(self._config.get("model_type")):
            usual, added = _OF_ROBERTA, ["bos", "eos", "sep"]
        else:
            return
        for word, text in usual.items():
            self._entries[f"{word}_token_id"] = MetadataEntry(ids[text], UINT32)
        for role in ("bos", "eos", "sep"):
            self._entries[f"add_{role}_token"] = MetadataEntry(role in added, BOOL)

    def _name_other_ends(self) -> None:
        """A chat model stops at several tokens, which its two configs list."""
        tokens, eos = self._entries["tokens"].value, self._entries.get("eos_token_id")
        ends = [eos.value] if eos else []
        for config in (json_in(self._folder.file, "generation_config.json"), self._config):
            stated = config.get("eos_token_id")
            ends += stated if isinstance(stated, list) else [stated]
            if stated is not None:  # the first overrules the second
                break
        ends = [n for n in dict.fromkeys(ends) if type(n) is int and 0 <= n < len(tokens)]
        if ends[1:]:
            self._entries["eos_token_ids"] = MetadataEntry(ends, ARRAY, INT32)
        others = sorted(ends[bool(eos) :], key=lambda number: tokens[number] in _KNOWN_ENDS)
        for word, number in zip(END_SLOTS, others):
            self._entries[f"{word}_token_id"] = MetadataEntry(number, UINT32)
        if lost := [tokens[n] for n in others[len(END_SLOTS) :] if tokens[n] not in _KNOWN_ENDS]:
            text = f"GGUF holds only three end tokens, so llama.cpp would not stop at {lost[0]}."
            remedy = "Give llama.cpp that text as a stop word."
            self._remarks.append(Remark(Code.LOST_TOKENIZER, text, lost, remedy))

    def _chat_templates(self) -> dict[str, MetadataEntry]:
        """Each but the default stands under its name, of which only letters and digits are kept."""
        templates, folder = (
            chat_templates_in(self._folder.file),
            self._folder.child(NAMED_TEMPLATES),
        )
        for name in folder.names() if isinstance(folder, Folder) else ():
            if name.endswith(".jinja") and (blob := self._folder.file(f"{NAMED_TEMPLATES}/{name}")):
                templates[name.removesuffix(".jinja")] = blob.read_all().decode()
        default = templates.pop("default", None)
        named = {
            re.sub(r"[^A-Za-z0-9]", "_", name): template for name, template in templates.items()
        }
        entries = {
            f"{TEMPLATE}.{name}": MetadataEntry(template, STRING)
            for name, template in named.items()
        }
        entries[f"{TEMPLATE}s"] = MetadataEntry(list(named), ARRAY, STRING)
        return {**entries, **({TEMPLATE: MetadataEntry(default, STRING)} if default else {})}
