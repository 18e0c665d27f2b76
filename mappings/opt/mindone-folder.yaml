version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [arange, argmax, clone, embedding, masked_fill, cumsum, layer_norm]
