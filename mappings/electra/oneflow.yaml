# transformers' names and shapes.
version: 1
extends: transformers
convention: oneflow
marker: attention.self.query
model: null
