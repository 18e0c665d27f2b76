"""Describes a live model's modules, and which of the file's tensors each of its own is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ...child.traces import HeldTensor, Module
from .nodes import dtype_name
from .stand_ins import drop_path_rate

_CONTAINERS = ("Module", "Sequential", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict")
_COMPUTING = ("forward", "_conv_forward")
_UNNEEDED = "num_batches_tracked"


def held_tensors(root: Any, by_stored_name: Mapping[str, Any]) -> list[HeldTensor]:
    """Return the parameters and buffers that got their values from the file."""
    stored: dict[int, list[str]] = {}
    for name, tensor in by_stored_name.items():
        stored.setdefault(id(tensor), []).append(name)
    held: dict[int, HeldTensor] = {}
    for path, tensor in root.state_dict(keep_vars=True).items():
        if id(tensor) in stored:
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            about = is_parameter, is_parameter and not tensor.requires_grad
            made = HeldTensor([], stored[id(tensor)], *about, dtype_name(tensor.dtype))
            held.setdefault(id(tensor), made).paths.append(path)
    return list(held.values())


def modules_of(root: Any, held: list[HeldTensor]) -> dict[str, Module]:
    """Return each module under its first path."""
    paths = {path for tensor in held for path in tensor.paths}
    return {path: _described(module, path, paths) for path, module in root.named_modules()}


def _described(module: Any, path: str, held: set[str]) -> Module:
    own = torch.nn.utils.parametrize.type_before_parametrizations(module)
    settings = {name: value for name, value in vars(module).items() if _is_plain(value)}
    for name in ("weight", "bias") if not isinstance(module, torch.nn.RNNBase) else ():
        settings[name] = isinstance(getattr(module, name, None), torch.Tensor)
    if rate := drop_path_rate(module):
        return Module(own.__name__, "DropPath", False, {"rate": rate})
    base = next(base for base in own.__mro__ if base.__module__.startswith("torch.nn.modules."))
    is_own = any(getattr(own, name, None) is not getattr(base, name, None) for name in _COMPUTING)
    tensors = (*module.named_parameters(path, False), *module.named_buffers(path, False))
    lacks_some = any(name not in held and not name.endswith(_UNNEEDED) for name, _ in tensors)
    layer = "" if lacks_some or base is torch.nn.Module else base.__name__
    is_generic = own is base and base.__name__ in _CONTAINERS
    return Module(own.__name__, layer, is_own or "forward" in vars(module), settings, is_generic)


def _is_plain(value: Any) -> bool:
    items = value if isinstance(value, (list, tuple)) else [value]
    return all(item is None or type(item) in (bool, int, float, str) for item in items)
