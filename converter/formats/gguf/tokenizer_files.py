"""GGUF's tokenizer as the two files that transformers reads."""

from collections.abc import Mapping
from typing import Any

from ...common.records import Json
from . import splitters
from .header import MetadataEntry
from .token_models import CONTROL, NORMAL, UNKNOWN, USER_DEFINED
from .vocabulary import END_SLOTS, PREFIX, SPECIAL, TEMPLATE

_SPACE = "▁"


class TokenizerFiles:
    """Each file is made only when a folder is written."""

    def __init__(self, metadata: Mapping[str, MetadataEntry]) -> None:
        self._own = {
            k.removeprefix(PREFIX): e.value for k, e in metadata.items() if k.startswith(PREFIX)
        }
        self._templates = {
            key[len(TEMPLATE) + 1 :] or "default": entry.value
            for key, entry in metadata.items()
            if f"{key}.".startswith(f"{TEMPLATE}.")
        }
        self._tokens: list[str] = self._own.get("tokens", [])
        self._is_pieces = self._own.get("model") == "llama"
        name = str(self._own.get("pre"))
        self._splitter = splitters.SPLITTERS.get(splitters.ALIASES.get(name, name))

    @property
    def problem(self) -> str:
        """Why a tokenizer that the file has cannot be made; "" if it can, or if there is none."""
        is_known = self._is_pieces or (self._own.get("model") == "gpt2" and self._splitter)
        kind = f"{self._own.get('model')!s:.40}, {self._own.get('pre', 'no splitter')!s:.40}"
        return f"its kind ({kind}) is not translated" if self._tokens and not is_known else ""

    @property
    def exist(self) -> bool:
        """Whether they can be made."""
        return bool(self._tokens) and not self.problem

    def ids(self) -> dict[str, int]:
        """The special tokens, as a model's config lists them."""
        found = {role: self._own.get(f"{word}_token_id") for role, word in SPECIAL.items()}
        return {role: n for role, n in found.items() if type(n) is int and n < len(self._tokens)}

    def end_ids(self) -> list[int]:
        """Return every token at which the model stops."""
        listed = self._own.get("eos_token_ids")
        found = [self._own.get(f"{word}_token_id") for word in ("eos", *END_SLOTS)]
        found = listed if isinstance(listed, list) else found
        return list(dict.fromkeys(n for n in found if type(n) is int and n < len(self._tokens)))

    def settings(self) -> Json:
        """tokenizer_config.json."""
        special = {f"{role}_token": self._tokens[number] for role, number in self.ids().items()}
        template: Json = (
            {"chat_template": self._templates.get("default")} if self._templates else {}
        )
        if self._templates.keys() - {"default"}:
            named = [
                {"name": name, "template": template} for name, template in self._templates.items()
            ]
            template = {"chat_template": named}
        return {"tokenizer_class": "PreTrainedTokenizerFast", **special, **template}

    def whole(self) -> Json:
        """tokenizer.json."""
        kinds = self._own.get("token_type") or [NORMAL] * len(self._tokens)
        ids = {text: number for number, text in enumerate(self._tokens)}
        exact = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        added = [
            {"id": number, "content": text, **exact, "special": kind != USER_DEFINED}
            for number, (text, kind) in enumerate(zip(self._tokens, kinds))
            if kind in (UNKNOWN, CONTROL, USER_DEFINED)
        ]
        parts = self._pieces(ids, kinds) if self._is_pieces else self._byte_level()
        parts["model"] = {"type": "BPE", "vocab": ids, **parts["model"]}
        return {"version": "1.0", "added_tokens": added, "post_processor": self._ends(), **parts}

    def _byte_level(self) -> Json:
        splitter = self._splitter or splitters.Splitter()
        return {
            "normalizer": {"type": "NFC"} if splitter.composes else None,
            "pre_tokenizer": splitter.as_json(),
            "decoder": splitter.as_json()["pretokenizers"][-1],
            "model": {
                "merges": self._own.get("merges", []),
                "ignore_merges": splitter.prefers_whole_words,
            },
        }

    def _pieces(self, ids: Mapping[str, int], kinds: list[int]) -> Json:
        """Any two tokens that make a third may merge, and the higher its score, the sooner."""
        scores = self._own.get("scores") or [0.0] * len(self._tokens)
        normal = (number for number, kind in enumerate(kinds) if kind == NORMAL)
        merges = []
        for number in sorted(normal, key=lambda piece: -scores[piece]):
            text = self._tokens[number]
            pairs = ((text[:at], text[at:]) for at in range(1, min(len(text), 256)))
            merges += [pair for pair in pairs if pair[0] in ids and pair[1] in ids]
        adds_space = self._own.get("add_space_prefix", True)
        steps: list[Json] = [{"type": "Replace", "pattern": {"String": _SPACE}, "content": " "}]
        steps += [{"type": "ByteFallback"}, {"type": "Fuse"}]
        steps += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] * bool(adds_space)
        scheme = "first" if adds_space else "never"
        unknown = self.settings().get("unk_token")
        return {
            "normalizer": None,
            "pre_tokenizer": {
                "type": "Metaspace",
                "replacement": _SPACE,
                "prepend_scheme": scheme,
                "split": False,
            },
            "decoder": {"type": "Sequence", "decoders": steps},
            "model": {
                "merges": merges,
                "byte_fallback": True,
                "fuse_unk": True,
                "unk_token": unknown,
            },
        }

    def _ends(self) -> Json:
        """The tokens that stand before and after each text."""
        usual = self._is_pieces or bool(self._splitter and self._splitter.prefers_whole_words)
        ends = {
            role: self._tokens[number]
            for role, number in self.ids().items()
            if self._own.get(f"add_{role}_token", usual and role == "bos")
        }

        def template(text: str) -> list[Any]:
            before, after = (
                [{"SpecialToken": {"id": ends[role], "type_id": 0}}] if role in ends else []
                for role in ("bos", "eos")
            )
            return [*before, {"Sequence": {"id": text, "type_id": 0}}, *after]

        special = {
            token_id: {"id": token_id, "ids": [self.ids()[role]], "tokens": [token_id]}
            for role, token_id in ends.items()
        }
        return {
            "type": "TemplateProcessing",
            "single": template("A"),
            "pair": template("A") + template("B"),
            "special_tokens": special,
        }
