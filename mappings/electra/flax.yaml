# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
options: {hidden_act: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}}
respell: null
heads:
  masked_lm:
    class: ElectraForMaskedLM
    options: {hidden_act: null}  # torch's head ignores the config, and this one follows it
variants:
  tied:
    true: {modules: {mlm.decoder: {name: generator_lm_head, only: [bias]}}}
    false: {}
