# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
options: {activation_function: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}}
modules: {lm_head: lm_head}
variants:
  tied:
    true: {modules: {lm_head: null}}
    false: {}
heads:
  generation: {class: WhisperForConditionalGeneration, auto_class: FlaxAutoModelForSpeechSeq2Seq}
