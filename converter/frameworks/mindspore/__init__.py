"""MindSpore: its runner and its recipe."""
