"""What else must change where an adapter brings more tokens, or other labels, than its base has."""

import re
from collections.abc import Mapping

from ....common.errors import SourceError
from ....common.records import Config, Json
from ....registry import words
from ....tensors import views
from ....tensors.computed import Filled
from ....tensors.tensor import Tensor

_VOCABULARY_KEYS = ("vocab_size", "decoder_vocab_size")


def resized(
    base: Mapping[str, Tensor], tensors: dict[str, Tensor], config: Config, label: str
) -> Json:
    """Return the config for `tensors`, whose biases over the vocabulary are resized in place."""
    result = dict(config)
    for name, tensor in list(tensors.items()):
        before = base[name].shape[:1] if name in base else ()
        if len(tensor.shape) != 2 or before == tensor.shape[:1]:
            continue
        if re.search(words.vocabulary()["classifiers"], name):
            result = _with_labels(result, tensor.shape[0])
        elif before and re.search(words.vocabulary()["input_embeddings"], name):
            result = _with_vocabulary(result, before[0], tensor.shape[0])
            _resize_outputs(tensors, before[0], tensor, label)
    return result


def _resize_outputs(tensors: dict[str, Tensor], before: int, table: Tensor, label: str) -> None:
    """A new token's bias is 0, as transformers makes it. Its row of a matrix would be random."""
    after, width = table.shape
    for name, tensor in tensors.items():
        if re.search(words.vocabulary()["token_biases"], name) and tensor.shape[-1:] == (before,):
            kept = views.narrow(tensor, len(tensor.shape) - 1, 0, min(before, after))
            zeros = Filled(tensor.dtype, (*tensor.shape[:-1], max(0, after - before)))
            tensors[name] = views.concatenate([kept, zeros], len(tensor.shape) - 1)
        elif tensor.shape == (before, width) and before != width and words.is_output_layer(name):
            raise SourceError(
                f"{label}: the adapter has {after:,} tokens, but lacks '{name}', which has "
                f"{before:,} in the base.",
                "Save the adapter again with save_embedding_layers=True.",
            )


def _with_vocabulary(config: Config, before: int, after: int) -> Json:
    result = dict(config)
    for key, value in config.items():
        if key in _VOCABULARY_KEYS and value == before:
            result[key] = after
        elif isinstance(value, dict):
            result[key] = _with_vocabulary(value, before, after)
    return result


def _with_labels(config: Json, count: int) -> Json:
    """An adapter does not record its labels' names, so they get transformers' default ones."""
    if not config or len(config.get("id2label") or range(2)) == count:
        return config
    kept = {key: value for key, value in config.items() if key not in ("num_labels", "_num_labels")}
    return {
        **kept,
        "id2label": {str(at): f"LABEL_{at}" for at in range(count)},
        "label2id": {f"LABEL_{at}": at for at in range(count)},
    }
