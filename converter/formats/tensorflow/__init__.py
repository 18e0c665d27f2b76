"""TensorFlow's checkpoints and frozen graphs."""
