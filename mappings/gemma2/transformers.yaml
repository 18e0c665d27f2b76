version: 1
extends: gemma/transformers
words: {Family: Gemma2}
options:
  query_pre_attn_scalar: any
  attn_logit_softcapping: any
  final_logit_softcapping: any
  sliding_window: any
  layer_types: any
modules:
  block.{i}.attention_output_norm: layers.{i}.post_attention_layernorm
  block.{i}.mlp_norm: layers.{i}.pre_feedforward_layernorm
  block.{i}.mlp_output_norm: layers.{i}.post_feedforward_layernorm
