# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
options:
  activation_function: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}
  scale_attn_weights: null
  scale_attn_by_inverse_layer_idx: null
modules:  # its Conv1D keeps a kernel the other way round from every other layer
  block.{i}.attention:
    name: h.{i}.attn.c_attn
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    as: &conv1d {weight: out in -> out in}
  block.{i}.attention_output: {name: "h.{i}.attn.c_proj", as: *conv1d}
  block.{i}.up: {name: "h.{i}.mlp.c_fc", as: *conv1d}
  block.{i}.down: {name: "h.{i}.mlp.c_proj", as: *conv1d}
heads: {classification: null, token_tagging: null, question_answering: null}
variants:
  tied:
    true: {modules: {lm_head: null}}
    false: {}
