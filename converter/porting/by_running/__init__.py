"""Finds links from the data that flows through two running models."""
