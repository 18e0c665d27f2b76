# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
options: {activation: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}}
respell: null
variants:
  tied:
    true: {modules: {mlm.decoder: {name: vocab_projector, only: [bias]}}}
    false: {}
