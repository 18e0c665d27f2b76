"""Generates `mappings/catalogue`. All but `__main__.py` runs under the Python that has torch."""
