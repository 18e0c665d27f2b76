# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
names: {rms_norm: {weight: weight}}
options:
  dense_act_fn: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}
  scale_decoder_outputs: {only: [=tied]}
unties_when: not scale_decoder_outputs
tensors: null
variants:
  tied:
    true: {modules: {lm_head: null}}
    false: {}
