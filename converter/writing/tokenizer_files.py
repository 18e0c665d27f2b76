"""A model's tokenizer, in the files and under the class that the target's library looks for."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from ..formats.file_names import TOKENIZER_FILES
from ..formats.folder_settings import chat_templates_in, has_tokenizer, json_in
from ..registry import libraries, presets
from ..registry.libraries import Library
from ..storage.folders import Folder
from ..tensors.blobs import Blob, Bytes, json_file

_WHOLE, _SETTINGS = "tokenizer.json", "tokenizer_config.json"
_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
Files = dict[str, Blob]


class Tokenizer:
    """The source's tokenizer, with its files as the hub's folders have them."""

    def __init__(self, files: Files, folder: Folder, model_types: list[str]) -> None:
        """Read the source's tokenizer. `model_types` are the model's, its own first."""
        self._files = {name: blob for name, blob in files.items() if name in TOKENIZER_FILES}
        self._whole, self._settings = json_in(files.get, _WHOLE), json_in(files.get, _SETTINGS)
        named = self._settings.get("tokenizer_class") or self._settings.get("init_class") or ""
        if presets.is_preset(self._whole):
            assets = libraries.described()["preset_assets"].items()
            self._files = {name: blob for name, path in assets if (blob := folder.file(path))}
            named, self._whole = self._whole.get("class_name"), {}
        self._class = str(named).removesuffix("Fast")
        kinds = libraries.described()["tokenizers"]
        usual: Mapping[str, Any] = next(
            (kinds[model_type] for model_type in model_types if model_type in kinds), {}
        )
        self._is_usual = bool(usual) and (not self._class or self._class in usual.values())
        others = (kind for kind in kinds.values() if self._class in kind.values())
        self._kind = usual if self._is_usual else next(others, {})

    @property
    def exists(self) -> bool:
        """Whether the source has a tokenizer at all."""
        return has_tokenizer(self._files.get)

    def files_for(self, library: Library, feeds: Collection[str]) -> Files | None:
        """Return the tokenizer's files for a library, or None if it has no class for them."""
        own_class = self._kind.get(library.tokenizers_as)
        vocabulary = self._vocabulary() if own_class else None
        if library.has_presets:
            if not (own_class and vocabulary and self._is_usual):
                return None
            return self._as_a_preset(library, own_class, vocabulary)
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

    def _as_a_preset(self, library: Library, own_class: str, vocabulary: Files) -> Files:
        """Return a preset's files, with added tokens in the vocabulary and in the config."""
        about, paths = library.about["preset"], libraries.described()["preset_assets"]
        arguments = dict(about["tokenizer_arguments"].get(min(vocabulary), {}))
        for name in vocabulary.keys() & about["added_tokens"]:
            if self._added and (whole := self._made(name)):
                vocabulary = {**vocabulary, name: whole}
                arguments[about["added_tokens"][name]] = list(self._added)
        described = presets.serialised(library, own_class, arguments)
        files = {paths[name]: blob for name, blob in vocabulary.items()}
        return {**files, _WHOLE: json_file(_WHOLE, described)}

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
