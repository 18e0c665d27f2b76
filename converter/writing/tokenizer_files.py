"""A model's tokenizer, in the files and under the class that the target's library looks for."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..common.records import Json
from ..formats.file_names import TOKENIZER_FILES
from ..formats.folder_settings import chat_templates_in, has_tokenizer, json_in
from ..formats.sentencepiece_rules import Cleaning, with_cleaning
from ..registry import libraries, presets
from ..registry.libraries import Library
from ..registry.settings import Settings
from ..storage.folders import Folder
from ..tensors.blobs import Blob, Bytes, json_file

_WHOLE, _SETTINGS = "tokenizer.json", "tokenizer_config.json"
_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
Files = dict[str, Blob]


class PresetTokenizer(NamedTuple):
    """The call that builds a preset's tokenizer, and the files that it reads."""

    call: Json
    assets: Files
    limits: list[str]  # on the texts that it reads as the source's does


class Tokenizer:
    """The source's tokenizer, with its files as the hub's folders have them."""

    def __init__(self, files: Files, folder: Folder, model_types: list[str]) -> None:
        """Read the source's tokenizer. `model_types` are the model's, its own first."""
        self._files = {name: blob for name, blob in files.items() if name in TOKENIZER_FILES}
        self._whole, self._settings = json_in(files.get, _WHOLE), json_in(files.get, _SETTINGS)
        named = self._settings.get("tokenizer_class") or self._settings.get("init_class") or ""
        preset = self._whole if presets.is_preset(self._whole) else {}
        if preset:
            keys = libraries.described()["preset_settings"].items()
            self._settings = {key: preset["config"][k] for k, key in keys if k in preset["config"]}
            named, self._whole = preset.get("class_name"), {}
        self._is_a_presets = bool(preset)
        self._class = str(named).removesuffix("Fast")
        kinds = libraries.described()["tokenizers"]
        usual: Mapping[str, Any] = next(
            (kinds[model_type] for model_type in model_types if model_type in kinds), {}
        )
        self._is_usual = bool(usual) and (not self._class or self._class in usual.values())
        others = (kind for kind in kinds.values() if self._class in kind.values())
        self._kind = usual if self._is_usual else next(others, {})
        if preset:
            assets = libraries.described()["preset_assets"]
            paths = {name: assets[name] for name in self._kind.get("files", assets)}
            self._files = {
                name: blob for name, path in paths.items() if (blob := folder.file(path))
            }

    @property
    def exists(self) -> bool:
        """Whether the source has a tokenizer at all."""
        return has_tokenizer(self._files.get)

    def files_for(self, library: Library, feeds: Collection[str]) -> Files | None:
        """Return the tokenizer's files for a library, or None if it has no class for them."""
        own_class = self._kind.get(library.tokenizers_as)
        vocabulary = self._vocabulary() if own_class else None
        is_exact = self._is_usual and not self._kind.get("exact")
        reads_whole = "tokenizers_as" in library.about or library.name == "transformers"
        if self._whole and own_class and reads_whole:
            vocabulary = {}
        elif self._whole and not (vocabulary and is_exact):
            own_class, vocabulary = library.about["any_tokenizer"], {}
        if vocabulary is None:
            return None
        settings = {key: value for key, value in self._settings.items() if key != "init_class"}
        settings["tokenizer_class"] = own_class
        # These classes' defaults may leave out the mask, or give what the model does not take.
        if own_class == library.about["any_tokenizer"] or not reads_whole:
            settings.setdefault("model_input_names", [input for input in _INPUTS if input in feeds])
        if not reads_whole and (template := chat_templates_in(self._files.get).get("default")):
            settings["chat_template"] = template  # it looks for no .jinja file
        if isinstance(settings.get("extra_special_tokens"), list):  # only transformers 5 takes that
            settings["additional_special_tokens"] = settings.pop("extra_special_tokens")
        return {**self._files, **vocabulary, _SETTINGS: json_file(_SETTINGS, settings)}

    def for_a_preset(self, library: Library) -> PresetTokenizer | None:
        """Return the tokenizer as a preset has it, or None if the library has no class for it."""
        own_class = self._kind.get(library.tokenizers_as)
        if not (own_class and self._is_usual and (vocabulary := self._vocabulary())):
            return None
        for name in vocabulary.keys() & {"vocab.json", "vocab.txt"} if self._added else ():
            vocabulary[name] = self._made(name) or vocabulary[name]  # with the added tokens
        if (cleaning := self._cleaning()) and (name := max(vocabulary)).endswith(".model"):
            vocabulary[name] = with_cleaning(vocabulary[name], cleaning)
        known = library.about["preset"]["tokenizer_arguments"]
        formulas = known.get(own_class, known.get(max(vocabulary), known["other"]))
        arguments = Settings(self._facts()).filled(dict(formulas))
        paths = libraries.described()["preset_assets"]
        call = {"call": f"{library.about['package']}:{own_class}", "arguments": arguments}
        assets = {paths[name]: blob for name, blob in vocabulary.items()}
        limits = [
            limit["says"]
            for path, limit in library.about["preset"]["tokenizer_limits"].items()
            if path in assets and presets.is_limited(limit, arguments)
        ]
        return PresetTokenizer(call, assets, limits)

    def _cleaning(self) -> Cleaning | None:
        """Return what is done to a text before SentencePiece gets it, if anything."""
        usual = self._kind.get("cleans", {})
        settings = {} if self._is_a_presets else {**usual, **self._settings}
        lowers, strips = bool(settings.get("do_lower_case")), not settings.get("keep_accents", True)
        return Cleaning(lowers, strips, usual.get("replaced", {})) if lowers or strips else None

    def _facts(self) -> Json:
        """Return what a preset's arguments are made of. tokenizer.json overrules the settings."""
        steps = self._whole.get("normalizer")
        steps = steps if isinstance(steps, dict) else {}
        lowers = steps.get("lowercase", self._settings.get("do_lower_case", True))
        strips = steps.get("strip_accents", self._settings.get("strip_accents"))
        chinese = self._settings.get("tokenize_chinese_chars", True)
        return {
            "added": list(self._added),
            "added_ids": self._added,
            "lowers": bool(lowers),
            "strips_accents": bool(lowers if strips is None else strips),
            "splits_chinese": bool(steps.get("handle_chinese_chars", chinese)),
            "adds_space": bool(self._settings.get("add_prefix_space")),
        }

    @property
    def _added(self) -> dict[str, int]:
        """The ids of the tokens that are never split."""
        with suppress(LookupError, TypeError):
            return {token["content"]: token["id"] for token in self._whole["added_tokens"]}
        return {}

    def _vocabulary(self) -> Files | None:
        """Return this tokenizer's vocabulary files, made from tokenizer.json if needed."""
        found = {name: self._files.get(name) or self._made(name) for name in self._kind["files"]}
        return {n: blob for n, blob in found.items() if blob} if all(found.values()) else None

    def _made(self, name: str) -> Blob | None:
        with suppress(LookupError, TypeError, AttributeError, UnicodeError):
            model, added = self._whole["model"], self._added
            if name == "vocab.json":
                return json_file(name, {**model["vocab"], **added})
            if name == "merges.txt":
                pairs = (
                    merge if isinstance(merge, str) else " ".join(merge)
                    for merge in model["merges"]
                )
                return _lines(name, ["#version: 0.2", *pairs])
            if name == "vocab.txt" and model["type"] == "WordPiece":
                ids = {**model["vocab"], **added}
                if sorted(ids.values()) == list(range(len(ids))):  # a token's id is its line
                    return _lines(name, sorted(ids, key=ids.__getitem__))
        return None


def _lines(name: str, lines: list[str]) -> Blob:
    return Bytes("".join(f"{line}\n" for line in lines).encode(), name)
