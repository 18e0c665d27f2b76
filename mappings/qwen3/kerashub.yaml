version: 1
extends: llama/kerashub
variants: {family: null}
words: {Family: Qwen3, family: qwen3}
optional_arguments: {head_dim: =head_size}
omits: {linear: [bias]}
modules:
  block.{i}: {use: kerashub_head_norms, at: "layers/qwen3_transformer_decoder{_i}/_self_attention_layer/"}
agreement:
  - its query and key norms always have the epsilon 1e-5, where the published models have 1e-6.
no_parity_when:
  epsilon > 1e-5: its query and key norms take no larger epsilon than 1e-5
