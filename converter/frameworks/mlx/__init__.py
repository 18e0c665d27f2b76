"""Apple's MLX."""
