"""`--merge-lora`: `model.py` opens the adapter, fits its names to the base, and merges it."""
