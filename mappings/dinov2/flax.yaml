# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
options: {hidden_act: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}}
load_names: null
exact_at: image_size  # it resizes its table of positions otherwise than torch's model does
