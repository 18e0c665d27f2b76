"""The tensors of a base that are one parameter in memory, such as an embedding and its head."""

import re
from collections.abc import Collection, Mapping

from ....common.records import Config, Json
from ....registry import catalogue, words
from ....tensors import boxes
from ....tensors.tensor import Tensor

_HEAD = "lm_head.weight"
_SAMPLE = 4096  # values that show whether two stored tensors are copies of one


def with_ties(
    base: Mapping[str, Tensor], config: Config, named: Collection[str]
) -> dict[str, Tensor]:
    """Return the base with the tied tensors that its file leaves out. Tied ones are one object.

    `named` are the tensors that the adapter changes, which show its class if the config does not.
    """
    firsts: dict[object, Tensor] = {}
    tensors = {name: firsts.setdefault(tensor.identity, tensor) for name, tensor in base.items()}
    for pair in _pairs(base, config, named):
        copy, original = (tensors.get(name) for name in pair)
        if copy and original:
            if config.get("tie_word_embeddings", True) and _start_alike(copy, original):
                tensors[pair[0]] = original
        elif held := copy or original:
            tensors.update(dict.fromkeys(pair, held))
    return tensors


def _pairs(base: Collection[str], config: Config, named: Collection[str]) -> list[tuple[str, str]]:
    """Return each tied tensor with its original, spelled as the base's file would."""
    entry = catalogue.entry("transformers", config.get("model_type"))
    classes = config.get("architectures") or ()
    if entry is None or not entry.ties:
        embedding = next(
            filter(re.compile(words.vocabulary()["input_embeddings"]).search, base), ""
        )
        has_head = _HEAD in named or any(
            re.search(words.vocabulary()["language_models"], name) for name in classes
        )
        return [(_HEAD, embedding)] if embedding and has_head else []

    def is_meant(model_class: str) -> tuple[bool, bool]:
        return not entry.ties[model_class].keys().isdisjoint(named), model_class in classes

    model_class = max(entry.ties, key=is_meant)
    is_bare = not any(name.startswith(entry.prefix) for name in base)
    prefix = entry.prefix if is_bare else ""
    pairs = entry.ties[model_class].items() if any(is_meant(model_class)) else ()
    return [(copy.removeprefix(prefix), original.removeprefix(prefix)) for copy, original in pairs]


def _start_alike(first: Tensor, second: Tensor) -> bool:
    if (first.dtype, first.shape) != (second.dtype, second.shape) or not first.count:
        return False
    box = next(iter(boxes.cut(boxes.whole(first.shape), _SAMPLE)))
    return first.part(box).tobytes() == second.part(box).tobytes()


def untied(config: Config) -> Json:
    """Return the config of a model whose tied tensors have come apart."""
    result = {**config, "tie_word_embeddings": False}
    if isinstance(text := config.get("text_config"), dict):
        result["text_config"] = untied(text)
    return result
