"""Which frameworks a model can be written for. Every conversion asks, so this loads no table."""

import os

TABLES = os.path.join(os.path.dirname(__file__), "tables")
COMMON = "_common"  # the table that all targets share


def targets() -> list[str]:
    """Return the conventions that have a table."""
    return sorted({name.removesuffix(".yaml") for name in os.listdir(TABLES)} - {COMMON})
