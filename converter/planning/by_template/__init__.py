"""Plans towards a template, which is a freshly initialised copy of the target's model."""
