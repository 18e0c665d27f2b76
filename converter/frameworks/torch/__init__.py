"""PyTorch: its runner, its recipe and its optimizer state."""
