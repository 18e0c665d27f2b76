"""`--dequantize`: a module for each way of storing a quantised layer, and `model.py`."""
