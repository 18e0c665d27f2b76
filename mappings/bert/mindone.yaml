# mindone builds BERT from mindspore.mint, whose layers name their tensors as torch does.
version: 1
extends: mindspore
load_names: null
names:
  embedding: {weight: weight}
  layer_norm: {weight: weight, bias: bias}
