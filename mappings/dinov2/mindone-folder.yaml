version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
load_names: null
stand_ins: [conv2d, gelu, layer_norm, randn, bicubic]
