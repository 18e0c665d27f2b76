"""Pairs the tensors of two live models by watching their data flow."""
