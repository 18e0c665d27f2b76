# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
options: {activation_function: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}, do_layer_norm_before: any}
unpaired: []
variants:
  tied:
    true: {modules: {lm_head: null}}
    false: {}
