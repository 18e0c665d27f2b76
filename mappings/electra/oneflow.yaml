# transformers' names and shapes.
version: 1
extends: transformers
convention: oneflow
model: null
