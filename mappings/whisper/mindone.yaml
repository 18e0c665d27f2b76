version: 1
extends: transformers
convention: mindspore
model: mindone.transformers:{class}
names:
  layer_norm: {weight: weight, bias: bias}
