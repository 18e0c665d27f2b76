"""Libraries that are imported on first use.

Start-up is most of a small conversion, and the usual routes need none of these: `inspect` and plain
copies finish before numpy alone would have loaded.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, TypeAlias

from .errors import missing_extra

RARE_COLLECTIONS = (2_000_000, 20, 20)  # an index is many small objects, and hardly any is garbage


class _LazyModule:
    """Keeps each name once it has been looked up."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


def on_first_use(module: str) -> Any:
    """A stand-in for a module, which imports it when one of its names is looked up."""
    return _LazyModule(module)


def optional(module: str, purpose: str, extra: str) -> Any:
    """A library that comes with one of our extras. If it is missing, the error names that extra."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise missing_extra(purpose, extra) from None


if TYPE_CHECKING:
    import ctypes as ctypes
    import hashlib as hashlib
    from concurrent import futures as futures

    import chardet as chardet
    import cramjam as cramjam
    import google_crc32c as google_crc32c
    import h5py as h5py
    import jsonschema as jsonschema
    import junitparser as junitparser
    import lap as lap
    import ml_dtypes as ml_dtypes
    import msgspec as msgspec
    import numpy
    import tenacity as tenacity
    import threadpoolctl as threadpoolctl
    import yaml as yaml
    from zlib_ng import zlib_ng as zlib_ng

    np = numpy
    Array: TypeAlias = numpy.ndarray[Any, numpy.dtype[Any]]
else:
    chardet = on_first_use("chardet")
    cramjam = on_first_use("cramjam")
    ctypes = on_first_use("ctypes")
    futures = on_first_use("concurrent.futures")
    google_crc32c = on_first_use("google_crc32c")
    h5py = on_first_use("h5py")
    hashlib = on_first_use("hashlib")
    jsonschema = on_first_use("jsonschema")
    junitparser = on_first_use("junitparser")
    lap = on_first_use("lap")
    ml_dtypes = on_first_use("ml_dtypes")
    msgspec = on_first_use("msgspec")
    tenacity = on_first_use("tenacity")
    threadpoolctl = on_first_use("threadpoolctl")
    yaml = on_first_use("yaml")
    np = on_first_use("numpy")
    zlib_ng = on_first_use("zlib_ng.zlib_ng")

    Array = Any
