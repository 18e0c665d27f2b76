"""The module paths from which other packages' format adapters import what they are built of."""

from __future__ import annotations

import importlib
import sys

_ROOMS = {
    "common": ("errors", "lazy", "limits", "names", "report", "text"),
    "tensors": ("blobs", "checksums", "computed", "dtypes", "tensor", "tree", "views"),
    "storage": ("folders", "output", "spool"),
    "formats": ("checkpoint",),
}

__path__: list[str] = []  # so that `converter.core.tensor` can be imported

for _room, _names in _ROOMS.items():
    for _name in _names:
        _module = importlib.import_module(f"converter.{_room}.{_name}")
        globals()[_name] = sys.modules[f"{__name__}.{_name}"] = _module

_files = importlib.import_module("converter.tensors.files")
for _name in ("File", "files_held_open"):  # adapters find these among the blobs
    setattr(globals()["blobs"], _name, getattr(_files, _name))
