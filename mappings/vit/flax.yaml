# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
options: {hidden_act: &activations {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}, pooler_act: *activations}
load_names: null
