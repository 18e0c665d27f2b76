# mindone builds BERT from mindspore.mint, whose layers name their tensors as torch does.
version: 1
extends: transformers
convention: mindspore
marker: attention.self.query
model: mindone.transformers:{class}
names:
  embedding: {weight: weight}
  layer_norm: {weight: weight, bias: bias}
