version: 1
extends: bert
about: Megatron-BERT, which has its norms before its layers
model_types: [megatron-bert, megatronbert]
typical: null
modules:
  embeddings.norm: null
  norm: {kind: layer_norm, shape: [hidden]}
