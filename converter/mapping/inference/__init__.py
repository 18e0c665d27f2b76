"""Infers a mapping from a template: a freshly initialised copy of the target's model."""
