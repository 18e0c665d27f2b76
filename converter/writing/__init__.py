"""Runs a plan, and puts the output in place whole or not at all."""
