"""Groups tensors into layers, and converts each layer by the two frameworks' conventions."""
