"""ONNX as a source: its initializers, and the layers that its graph shows them to be."""
