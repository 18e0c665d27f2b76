version: 1
extends: gemma2/transformers
words: {Family: Gemma3}
config_class: transformers:Gemma3TextConfig
options: {attn_logit_softcapping: null, window_pattern: any, global_theta: any, local_theta: any}
unpaired: [embedding, "block.{i}.query_norm", "block.{i}.key_norm"]  # these have their heads first
modules:
  block.{i}.query_norm: layers.{i}.self_attn.q_norm
  block.{i}.key_norm: layers.{i}.self_attn.k_norm
heads:
  base: {class: Gemma3TextModel}
