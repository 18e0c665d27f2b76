"""Where a `.weights.h5` keeps the layers that a `.h5` has in wrappers and inner models."""

import json
import re
from collections import Counter
from typing import Any

_WRAPPER = "TimeDistributed"
_MODELS = ("Sequential", "Functional")
_GROUPS = {_WRAPPER: "time_distributed", "Sequential": "sequential", "Functional": "functional"}


def numbered_places(layers: list[str], model_config: str) -> dict[str, str]:
    """Return the place of each wrapper and inner model among `layers`, by the layer's name.

    A place is the path of the one wrapped layer, or else ends in `/layers` and holds several.
    """
    configs, places = _layer_configs(model_config), {}
    counts: Counter[str] = Counter()
    for name in layers:
        config = configs.get(name, {})
        # A file of weights alone has no config, so only a default name shows the class there.
        is_named_so = re.fullmatch(rf"{_GROUPS[_WRAPPER]}(_\d+)?", name)
        layer_class = config.get("class_name", _WRAPPER if is_named_so else "")
        if layer_class not in _GROUPS:
            continue
        path = f"layers/{_GROUPS[layer_class]}"
        path += f"_{counts[layer_class]}" if counts[layer_class] else ""
        counts[layer_class] += 1
        if layer_class == _WRAPPER:
            path += "/layer"
            layer_class = config.get("config", {}).get("layer", {}).get("class_name")
        places[name] = f"{path}/layers" if layer_class in _MODELS else path
    return places


def _layer_configs(model_config: str) -> dict[str, Any]:
    """Return each layer's entry in a model's config, by its name. A subclassed model lists none."""
    try:
        return {
            entry["config"]["name"]: entry for entry in json.loads(model_config)["config"]["layers"]
        }
    except (ValueError, LookupError, TypeError):
        return {}
