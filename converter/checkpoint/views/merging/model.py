"""A base and an adapter as one plain model."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from ....common.errors import SourceError
from ....common.names import unwrapped
from ....common.records import Json
from ....common.remarks import Code, Remark
from ....common.text import plural
from ....formats.checkpoint import Checkpoint
from ....formats.file_names import ADAPTER_CONFIGS, ADAPTER_FILES, TOKENIZER_FILES, VOCABULARIES
from ....formats.lora import finding
from ....formats.lora.adapter import Adapter, AdapterSettings
from ....registry import conventions, words
from ....tensors.dtypes import COMPUTED, DType
from ....tensors.tensor import Tensor
from ...opening import locate
from ...weights import Weights, open_weights
from .. import bfloat16
from ..replacing import replaced
from . import components, ties
from .merger import UNMERGED, Merger
from .names import fitted
from .resizing import resized


class _Named(NamedTuple):
    """What --merge-lora names."""

    settings: AdapterSettings
    weights: Weights | None  # None for a config alone


def merged(source: Weights, path: str, dtype: DType | None, allow_overflow: bool) -> Weights:
    """`path` is an adapter; for a model that has its wrappers on, the config is enough."""
    checkpoint = source.checkpoint
    named = _open(path, checkpoint)
    settings = named.settings
    _require_same_convention(checkpoint, settings)
    base, adapter = _base_and_adapter(source, named)
    if settings.library.IS_FOR_PIPELINES:
        adapter = components.placed(adapter, base, checkpoint, settings.label)
    config = checkpoint.config
    adapter, loaded, trunk_prefix, _ = fitted(
        adapter, ties.with_ties(base, config, adapter.changed_names()), config
    )
    merger = Merger(loaded.tensors, config, settings)
    merger.apply(adapter, dtype if dtype in COMPUTED else None, allow_overflow)
    config = resized(loaded.tensors, merger.tensors, config, settings.label)
    tensors = loaded.stored_with(merger.tensors)
    if untied := merger.untied():
        config = _untied(config, untied[0], merger.remarks)
    else:  # the tied tensors stay out of the file
        tensors = {name: tensors[name] for name in (*base, *merger.new)}
    if merger.new or untied:  # a head's class finds the trunk only under its prefix
        trunk = {name.partition(".")[0] for name in base}
        tensors = {
            trunk_prefix * (n.partition(".")[0] in trunk) + n: tensor
            for n, tensor in tensors.items()
        }
    if merger.new:
        text = (
            f"The adapter adds '{merger.new[0]}', which the base lacks. The config and any other "
            "head are still the base's."
        )
        checkpoint.remarks.append(Remark(Code.EXTRA_LAYERS, text, merger.new))
    count = len(adapter.updates) + len(adapter.of_parameters)
    trained_on = f" It was trained on {settings.base}." if settings.base else ""
    text = f"An adapter is merged into {plural(count, 'layer')}.{trained_on}"
    checkpoint.remarks += [Remark(Code.SOURCE, text, [path]), *merger.remarks]
    checkpoint.change_files(dict.fromkeys(ADAPTER_CONFIGS))
    checkpoint.change_config(config)
    if named.weights:
        _take_tokenizer(checkpoint, named.weights.checkpoint)
    return replaced(source, tensors, adapter.unused, "--merge-lora")


def components_of(path: str, base: Checkpoint) -> set[str]:
    """Return the names of a pipeline's models that an adapter changes; "" where it names none."""
    named = _open(path, base)
    updates = _read(named.weights, named.settings)[0].updates if named.weights else []
    return {update.component for update in updates} or {""}


def _untied(config: Json, name: str, remarks: list[Remark]) -> Json:
    """Return the config of a model in which the tensor `name` was trained as a copy."""
    if not config or not config.get("tie_word_embeddings", True):
        return config
    if config.get("model_type") in words.vocabulary()["scaled_when_tied"]:
        text = (
            f"'{name}' is no longer tied, and the config now says so. T5 and its like "
            "then stop scaling the input of their output layer."
        )
        remarks.append(Remark(Code.TIED_UPDATE, text, [name], UNMERGED))
    return ties.untied(config)


def _open(path: str, base: Checkpoint) -> _Named:
    if path.endswith(".json") and not path.endswith(".index.json"):
        return _Named(finding.settings_of(locate(path, base.reads).file), None)
    weights = open_weights(path)
    if weights.checkpoint.part:
        raise SourceError(f"{path}: {weights.checkpoint.part}.", "Save the adapter as a whole.")
    settings = finding.settings_for(weights.checkpoint, weights.selection.tensors)
    base.reads.update(weights.checkpoint.reads)
    if settings is None:
        raise SourceError(
            f"{path}: no {' or '.join(ADAPTER_CONFIGS)} lies beside it, to tell its alpha.",
            "Name the folder that the adapter was saved to.",
        )
    return _Named(settings, weights)


def _require_same_convention(base: Checkpoint, settings: AdapterSettings) -> None:
    """A square weight would take the update the wrong way round without complaint."""
    base_convention, wanted = base.convention or base.usual_convention, settings.library.CONVENTION
    if base_convention and not conventions.alike(base_convention, wanted):
        raise SourceError(
            f"{settings.label}: the adapter is for another base: it stores its layers as {wanted} "
            f"does, and {base.label} as {base_convention} does.",
            "Merge it into the base that it was trained on, and convert that.",
        )


def _read(weights: Weights, settings: AdapterSettings) -> tuple[Adapter, bool]:
    """The adapter in a file, and whether its base lies there too."""
    stored = bfloat16.restored_tensors(weights.readable(), settings.library.CONVENTION)
    tensors = dict(zip(unwrapped(list(stored)), stored.values()))
    # An adapter for embeddings alone holds their weights, and is still no whole model.
    has_base = finding.has_base(tensors) and weights.checkpoint.file_name not in ADAPTER_FILES
    return settings.library.read(tensors, settings.config, settings.label, has_base), has_base


def _base_and_adapter(source: Weights, named: _Named) -> tuple[Mapping[str, Tensor], Adapter]:
    label, settings = source.checkpoint.label, named.settings
    base = bfloat16.restored_tensors(source.selection.tensors, settings.library.CONVENTION)
    adapter = _read(named.weights, settings)[0] if named.weights else None
    if finding.adapted_layers(base):
        adapter_part, has_base = _read(source, settings)
        if not has_base:
            raise SourceError(
                f"{label}: it is an adapter, and no base.",
                f"Convert the base ({settings.base or 'a whole model'}), with --merge-lora {label}",
            )
        if adapter:
            text = f"Its own LoRA matrices give way to {settings.label}'s."
            source.checkpoint.remarks.append(Remark(Code.SOURCE, text))
        base, adapter = adapter_part.shared, adapter or adapter_part._replace(shared={})
    if adapter is None or not (adapter.updates or adapter.of_parameters):
        raise SourceError(
            f"{(named.weights or source).checkpoint.label}: it holds no LoRA matrices.",
            "Pass --merge-lora the folder that the adapter was saved to.",
        )
    return base, adapter


def _take_tokenizer(base: Checkpoint, adapter: Checkpoint) -> None:
    """The model was trained with the tokenizer that was saved beside its adapter."""
    folder = adapter.folder
    if folder and any(folder.file(name) for name in VOCABULARIES):
        base.change_files({name: partial(folder.file, name) for name in TOKENIZER_FILES})
        base.remarks.append(Remark(Code.SOURCE, "The tokenizer is the one beside the adapter."))
