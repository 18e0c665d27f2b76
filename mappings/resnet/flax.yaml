# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
options: {hidden_act: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}}
variants:
  bottleneck:
    true: {}
    false:
      modules:
        stage.{s}.block.{b}.conv.{k}: encoder.stages.{s}.layers.{b}.layer.layer_{k}.convolution
        stage.{s}.block.{b}.norm.{k}: encoder.stages.{s}.layers.{b}.layer.layer_{k}.normalization
