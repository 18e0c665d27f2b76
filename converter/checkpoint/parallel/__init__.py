"""A model that a parallel run saved rank by rank. `joining.py` reads its folder as one."""
