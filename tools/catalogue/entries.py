"""Collects what the models of one type show, as one entry of the catalogue."""

from __future__ import annotations

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch

from . import kinds
from .optional_layers import possible_layers
from .stored_names import Held, on_disk

BARE = ("parameter", "experts", "buffer")
_ANCHORS = 4
_NUMBER = re.compile(r"(?:^|(?<=[._]))\d+(?=\.|$)")  # as in converter/registry/catalogue.py


class Entry:
    """Each pattern is a layer's name or a bare tensor's, with `#` for its numbers."""

    def __init__(self) -> None:
        self.prefix = ""  # of the trunk, in a model with a head
        self.kinds: dict[str, set[str]] = {}  # by pattern
        self.ties: dict[str, dict[str, str]] = {}  # by class
        self.heads: dict[str, dict[str, Any]] = {}  # of each attention layer
        self.may_flatten: set[str] = set()
        self.multiplying: set[str] = set()  # convolutions that only look like depthwise ones
        self._built: list[set[str]] = []  # the layers of each model

    def pattern(self, name: str) -> str:
        """A name without its numbers and the trunk's prefix."""
        return _NUMBER.sub("#", name.removeprefix(self.prefix))

    def add_model(self, model: Any) -> None:
        """Record a built model's layers, under their names in memory and on disk."""
        self._built.append(self._add(model, list(_tensors(model)), is_certain=True))
        widths, suspects = 0, {}
        for name, module in model.named_modules():
            kind = kinds.kind_of_class(type(module)) or ""
            if kind == "attention":
                self._add_heads(model, name, module)
            elif kind == "linear":
                if 1 < widths < module.in_features and module.in_features % widths == 0:
                    suspects[name] = module
                widths = 0
            elif kind.startswith("conv"):
                widths = module.out_channels
                if module.groups == module.in_channels < widths and not module.transposed:
                    self.multiplying.update(
                        n.removeprefix(self.prefix) for n in _names(model, name)
                    )
        for name in suspects.keys() - _reading_tokens(model, suspects):
            self.may_flatten.update(map(self.pattern, _names(model, name)))

    def add_optional_layers(self, model: Any) -> None:
        """Add the layers that other configs would give it."""
        tensors = {}
        for name, module in model.named_modules():
            if not kinds.kind_of(module):
                tensors[_NUMBER.sub("0", name), type(module)] = module
        held = [
            _imagined(f"{name}.{path}".lstrip("."), kind)
            for name, module_class in tensors
            for path, kind in possible_layers(module_class)
        ]
        self._add(model, held, is_certain=False)

    def add_class(self, model_class: type) -> None:
        """For a class that does not build with its default config."""
        self._add(None, [_imagined(*layer) for layer in possible_layers(model_class)], False)

    def _add(self, model: Any, tensors: list[Held], is_certain: bool) -> set[str]:
        """Returns the patterns of the layers."""
        # Blocks repeat, and splitting every block's experts would take minutes.
        firsts = {(_NUMBER.sub("#", held.name), held.kind): held for held in reversed(tensors)}
        tensors = list(firsts.values())
        if hasattr(model, "base_model_prefix"):
            tensors += on_disk(model, tensors)
        layers = set()
        for name, kind, _ in tensors:
            pattern = self.pattern(name if kind in BARE else name.rpartition(".")[0])
            if is_certain or self._is_news(pattern, kind):
                self.kinds.setdefault(pattern, set()).add(kind)
            if kind not in BARE:
                layers.add(pattern)
        return layers

    def usual_layers(self) -> set[str]:
        """Those that most of its classes have, whatever their heads are."""
        counts = Counter(pattern for layers in self._built for pattern in layers)
        most = max(counts.values(), default=0)
        return {pattern for pattern, count in counts.items() if count == most}

    def _is_news(self, pattern: str, kind: str) -> bool:
        """The source code tells less than a built layer does, of its groups and its norm."""
        known = self.kinds.get(pattern, set())
        if kind in BARE:
            return not known and pattern.rpartition(".")[0] not in self.kinds
        if "norm" in kind and f"{pattern}.weight" in self.kinds:
            return False
        return f"depthwise_{kind}" not in known

    def add_ties(self, model: Any) -> None:
        """The tensors that a file of this class leaves out, if its config ties them."""
        state = model.state_dict()
        for name, module in model.named_modules():
            for pair in (getattr(module, "_tied_weights_keys", None) or {}).items():
                copy, original = (f"{name}.{member}".lstrip(".") for member in pair)
                if copy in state and original in state:
                    stored = (on_disk(model, [Held(n, "", state[n])]) for n in (copy, original))
                    names = [held.name for stored_name in stored for held in stored_name]
                    if len(names) == 2:
                        self.ties.setdefault(type(model).__name__, {})[names[0]] = names[1]

    def _add_heads(self, model: Any, name: str, module: Any) -> None:
        """No shape shows the heads, so note the config's key for them, and this model's number."""
        config = getattr(model, "config", {})
        settings = _flat(config.to_dict() if hasattr(config, "to_dict") else dict(config))
        keys = [key for key, value in settings if "head" in key and value == module.num_heads]
        holder = inspect.getsource(type(model.get_submodule(name.rpartition(".")[0])).__init__)
        if "head" not in holder.lower().replace("multihead", ""):
            keys = []  # it works the number out, so a key agrees only by chance
        words = set(re.split(r"[._]", name))
        keys.sort(key=lambda key: -len(words.intersection(re.split(r"[._]", key))))
        for layer_name in _names(model, name):
            entry = self.heads.setdefault(self.pattern(layer_name), {"by_width": {}})
            entry["by_width"][str(module.embed_dim)] = module.num_heads
            if keys:
                entry["key"] = keys[0]

    def as_json(self) -> dict[str, Any]:
        """Sorted, so that the same libraries give the same bytes."""
        by_kind: dict[str, list[str]] = {}
        for pattern, pattern_kinds in sorted(self.kinds.items()):
            for kind in pattern_kinds:
                by_kind.setdefault(kind, []).append(pattern)
        fields = {
            "prefix": self.prefix,
            "kinds": by_kind,
            "ties": self.ties,
            "heads": self.heads,
            "may_flatten": sorted(self.may_flatten),
            "multiplying": sorted(self.multiplying),
            "anchors": _anchors(self.usual_layers()),
        }
        return {key: value for key, value in fields.items() if value}


def _tensors(model: Any) -> Iterator[Held]:
    """A layer is given by its weight alone. Buffers that are not saved today once were."""
    inside = "\0"
    for name, module in model.named_modules(remove_duplicate=False):
        if name.startswith(inside) or ".parametrizations" in name:
            continue
        kind, start = kinds.kind_of(module), f"{name}." if name else ""
        variables = {
            n: t for n, t in {**module._parameters, **module._buffers}.items() if t is not None
        }
        if kind == "attention":
            inside = start
        if kind and (variables or "parametrizations" in module._modules):
            weight = variables.get("weight", _imagined(name, kind).tensor)
            yield Held(f"{start}weight", kind, weight)
        for leaf, tensor in variables.items():
            if kind and (kinds.belongs_to(kind, leaf) or leaf in ("weight_g", "weight_v")):
                continue
            bare = "experts" if "experts" in name and tensor.dim() == 3 else "parameter"
            yield Held(start + leaf, "buffer" if leaf in module._buffers else bare, tensor)


def _reading_tokens(model: Any, layers: dict[str, Any]) -> set[str]:
    """Those of an image model's linear layers that are seen to read a row for each pixel."""
    found: set[str] = set()
    for name, layer in layers.items():
        layer.register_forward_pre_hook(
            lambda _, inputs, name=name: found.add(name) if inputs[0].dim() > 2 else None
        )
    with suppress(Exception), torch.device("meta"):
        if layers and not hasattr(model, "config"):
            size = getattr(model, "pretrained_cfg", {}).get("input_size", (3, 224, 224))
            model.eval()(torch.empty(1, *size))
    return found


def _anchors(layers: set[str]) -> list[str]:
    """A few layers by which a file with no config finds the entry: long names, far apart."""
    longest = sorted(sorted(layers), key=lambda pattern: -pattern.count("."))
    ordered = sorted(longest[: max(_ANCHORS, len(longest) // 2)])
    return ordered[:: -(-len(ordered) // _ANCHORS) or 1]


def _imagined(path: str, kind: str) -> Held:
    if kind == "parameter" and "experts." in path:
        return Held(path, "experts", torch.empty(2, 24, 24, device="meta"))
    name = path if kind in BARE else f"{path}.weight"
    return Held(name, kind, torch.empty(24, 24, device="meta"))


def _names(model: Any, layer: str) -> list[str]:
    """A layer's name in memory, and on disk."""
    stored = on_disk(model, [_imagined(layer, "")]) if hasattr(model, "base_model_prefix") else []
    return [layer, *(held.name.removesuffix(".weight") for held in stored)]


def _flat(config: dict[Any, Any], start: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{start}{key}.")
        else:
            yield f"{start}{key}", value
