"""Runs a plan: block streaming, atomic output, and the tools that share them."""
