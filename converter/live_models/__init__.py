"""Builds the two models of a plan in their frameworks, feeds them and compares their layers."""
