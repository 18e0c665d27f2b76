"""GGUF: llama.cpp's one file with a model's settings, its tokenizer and its tensors."""

from .reader import read, sniff
from .writer import DTYPES, commands_for, structure_for, write

__all__ = ["DTYPES", "commands_for", "read", "sniff", "structure_for", "write"]
