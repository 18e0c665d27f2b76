# transformers' names and shapes.
version: 1
extends: transformers
convention: oneflow
marker: albert_layer_groups
model: null
