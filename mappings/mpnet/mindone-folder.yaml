version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [arange, embedding, gelu, layer_norm, pad, cumsum, full_like, log]
heads: {classification: null}
