version: 1
extends: llama/kerashub
variants: {family: null}
words: {Family: Phi3}
optional_arguments: {tie_word_embeddings: null}
unties_when: "True"
omits: {linear: [bias]}
modules:
  block.{i}.attention_norm: layers/phi3_decoder{_i}/pre_attention_layernorm
  block.{i}: {use: kerashub_attention, at: "layers/phi3_decoder{_i}/attention/"}
  block.{i}.mlp_norm: layers/phi3_decoder{_i}/post_attention_layernorm
  block.{i}.gate: layers/phi3_decoder{_i}/feedforward_gate_dense
  block.{i}.up: layers/phi3_decoder{_i}/feedforward_intermediate_dense
  block.{i}.down: layers/phi3_decoder{_i}/feedforward_output_dense
  norm: layers/phi3_layer_norm
heads: {base: null}
