"""From a path to one model's weights."""
