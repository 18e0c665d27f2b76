"""Which frameworks a model can be written for. Every conversion asks, so this loads no table."""

import os

TABLES = os.path.join(os.path.dirname(__file__), "tables")


def targets() -> list[str]:
    """Return the values of --to that have a table. Those with an underscore are only extended."""
    return sorted(name.removesuffix(".yaml") for name in os.listdir(TABLES) if name[0] != "_")
