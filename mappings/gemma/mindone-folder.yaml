version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [arange, argmax, clone, embedding, masked_fill, gelu]
options: {rope_type: null}
may_lack: ["*inv_freq"]
unpaired: [embedding]  # transformers' layer scales its own output
