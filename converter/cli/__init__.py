"""The command line: one module per command, and no logic of its own."""

from .main import main

__all__ = ["main"]
