"""Move trained weights between frameworks, and prove that the model computes the same thing.

The code lies in the package `converter`, which offers the same names.
"""

from typing import TYPE_CHECKING, Any

import converter
from converter import __all__ as __all__

if TYPE_CHECKING:
    from converter import *  # noqa: F403
    from converter import __version__ as __version__


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'weightferry' has no attribute '{name}'")
    return getattr(converter, name)


def __dir__() -> list[str]:
    return list(__all__)
