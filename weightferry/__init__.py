"""Move trained weights between frameworks, and prove that the model computes the same thing.

The code lies in the package `converter`, which offers the same names.
"""

from importlib.util import find_spec
from os.path import dirname, realpath
from typing import TYPE_CHECKING, Any

# A user's own script may well be called converter.py, and Python would find that first.
_found = getattr(find_spec("converter"), "origin", None)
if _found and realpath(dirname(dirname(_found))) != realpath(dirname(dirname(__file__))):
    raise ImportError(f"{_found} hides weightferry's own package `converter`. Rename it.")

import converter  # noqa: E402
from converter import __all__ as __all__  # noqa: E402

if TYPE_CHECKING:
    from converter import *  # noqa: F403
    from converter import __version__ as __version__


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'weightferry' has no attribute '{name}'")
    return getattr(converter, name)


def __dir__() -> list[str]:
    return list(__all__)
