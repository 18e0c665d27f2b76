"""A preset's small files: its backbone, its task, and how texts, pictures and sounds go in."""

from ..common.records import Config, Json
from ..common.remarks import Code, Remark
from ..formats.checkpoint import Checkpoint
from ..formats.file_names import PRESET_TASK, converter_file
from ..formats.folder_settings import medium_of, preprocessing_in
from ..formats.preparation import image_steps, pooling_in
from ..registry import presets
from ..registry.known_model import KnownModel
from ..registry.libraries import Library
from ..registry.settings import MissingSetting, Settings
from ..tensors.blobs import json_file
from .tokenizer_files import Files, PresetTokenizer

_USUAL_LENGTH = 512  # to which a task's preprocessor pads each text


class PresetFiles:
    """Describes a known model as its library's `save_to_preset` would."""

    def __init__(
        self, library: Library, known: KnownModel, source: Checkpoint, remarks: list[Remark]
    ) -> None:
        self._library, self._known, self._source = library, known, source
        self._about, self._settings = library.about["preset"], known.settings()
        self._remarks = remarks

    def files(self, tokenizer: PresetTokenizer | None) -> Files:
        """Return all the files but the weights."""
        for name in self._known.target.architecture.declared.required:
            self._settings.size(name)
        calls = self._converters()
        preparers = {file.removesuffix(".json"): call for file, call in calls.items()}
        if tokenizer:
            calls["tokenizer.json"] = preparers["tokenizer"] = tokenizer.call
        if task := self._task(preparers):
            calls[PRESET_TASK] = task
        described = {name: presets.serialised(self._library, call) for name, call in calls.items()}
        described = {"config.json": presets.config_of(self._library, self._known), **described}
        files = {name: json_file(name, content) for name, content in described.items()}
        return {**files, **(tokenizer.assets if tokenizer else {})}

    def _converters(self) -> dict[str, Json]:
        """Return the layer that prepares pictures or sound as the source does, by its file."""
        files = self._source.own_file
        stated = preprocessing_in(files)
        if steps := image_steps(files, self._source.config):
            kind = "image" if steps.resized == steps.cropped else "cropped image"
            return {converter_file("image"): self._filled(kind, steps._asdict())}
        if medium_of(stated) == "audio" and "feature_size" in stated:
            return {converter_file("audio"): self._filled("audio", stated)}
        if medium_of(stated):
            text = f"{self._library.name} cannot prepare inputs as the source's preprocessor does."
            self._remarks.append(Remark(Code.LEFT_OUT, text, ["preprocessor_config.json"]))
        return {}

    def _filled(self, kind: str, facts: Config) -> Json:
        """An argument that the source does not state keeps its default."""
        template, settings = self._about["converters"][kind], Settings(facts)
        arguments = {}
        for name, value in template["arguments"].items():
            try:
                arguments[name] = settings.filled(value)
            except MissingSetting:
                continue
        return {"call": template["call"], "arguments": arguments}

    def _task(self, preparers: dict[str, Json]) -> Json | None:
        """Return the task, where its head has weights of its own or its pooling has settings."""
        variant, settings = self._known.target, self._settings
        length = min(_USUAL_LENGTH, settings.get("max_tokens") or settings.get("positions") or 1)
        if any(binding.rule.name.startswith("task/") for binding in variant.bindings):
            model = variant.model_name(settings)
            arguments = settings.filled(dict(variant.declared.arguments))
        elif variant.declared.embedder and (pooling := pooling_in(self._source.own_file)):
            if pooling.mode not in self._about["poolings"]:
                text = f"{self._library.name} cannot pool the model's outputs as the source does."
                self._remarks.append(Remark(Code.LEFT_OUT, text, ["modules.json"]))
                return None
            model, length = variant.declared.embedder, min(length, pooling.most_tokens or length)
            arguments = {"pooling_mode": pooling.mode, "normalize": pooling.normalises}
            self._remarks.append(Remark(Code.LIBRARY_SETUP, self._about["about_embedding"]))
        else:
            return None
        lengths = {"sequence_length": length} if "tokenizer" in preparers else {}
        preprocessor = {"call": f"{model}Preprocessor", "arguments": {**preparers, **lengths}}
        parts = {
            "backbone": presets.backbone_of(variant, settings),
            "preprocessor": preprocessor if preparers else None,
        }
        return {"call": model, "arguments": {**parts, **arguments}}
