"""Ways of storing weights that differ from what a layer computes with."""
