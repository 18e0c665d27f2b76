"""Traces a torch model into the plain data from which `codegen` writes it anew."""
