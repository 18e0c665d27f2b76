version: 1
extends: llama/transformers
variants: null
words: {Family: Qwen3}
options: {sliding_window: {default: 4096}, use_sliding_window: any}
modules:
  block.{i}.query_norm: layers.{i}.self_attn.q_norm
  block.{i}.key_norm: layers.{i}.self_attn.k_norm
