"""The `gguf` package loads .gguf files. It has no recipe, since weightferry depends on it."""
