version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [arange, argmax, clone, embedding, full, full_like, gelu, layer_norm, masked_fill]
heads: {classification: null}
