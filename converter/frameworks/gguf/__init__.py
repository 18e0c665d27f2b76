"""The `gguf` package judges its own files. It has no recipe, since weightferry depends on it."""
