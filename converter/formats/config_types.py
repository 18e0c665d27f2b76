"""The types of those entries of a model's config that every conversion may read."""

import re
from collections.abc import Mapping
from typing import Any

from ..common.errors import SourceError
from ..common.records import Json

_TYPES: Mapping[str, tuple[type, str]] = {
    "model_type": (str, "text"),
    "_class_name": (str, "text"),
    "architectures": (list, "a list"),
    **dict.fromkeys(
        ("id2label", "label2id", "text_config", "rope_scaling", "rope_parameters"),
        (dict, "an object"),
    ),
}
# Keys that count something. A library takes 32.0 there for 32, or else saved no such file.
_COUNT = re.compile(
    r"(num|n)_\w+|d_(model|kv|ff)|dim|\w+_(size|dim|layers|heads|token_id|position_embeddings)"
)


def checked(config: Any, label: str) -> Json:
    """Return a parsed config with its counts as integers. Raises for an entry of the wrong type."""
    if not isinstance(config, dict):
        raise SourceError(f"{label}: it is invalid, since it holds no JSON object.")
    result = {}
    for key, value in config.items():
        kind, word = _TYPES.get(key, (object, ""))
        if value is not None and not isinstance(value, kind):
            raise SourceError(f"{label}: its entry {key} is {value!r:.40}, but must be {word}.")
        if key == "architectures" and not all(isinstance(name, str) for name in config[key] or ()):
            raise SourceError(f"{label}: its entry architectures must list the names of classes.")
        if type(value) is float and value.is_integer() and _COUNT.fullmatch(key):
            value = int(value)
        result[key] = checked(value, label) if key == "text_config" and value else value
    return result
