"""PyTorch: zip files, the two older containers, plain pickles and distributed checkpoints."""

from .reader import read, sniff
from .repairing import write_repaired
from .writer import DTYPES, write

__all__ = ["DTYPES", "read", "sniff", "write", "write_repaired"]
