"""Finds out which layer becomes which by running both models."""
