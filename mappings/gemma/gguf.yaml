# Gemma's norms multiply by one plus their weight, and llama.cpp stores that sum.
version: 1
extends: llama/gguf
variants: null
options: {rope_type: {only: [default, linear]}}
modules:
  block.{i}.attention_norm: {name: "blk.{i}.attn_norm", plus: 1}
  block.{i}.mlp_norm: {name: "blk.{i}.ffn_norm", plus: 1}
  norm: {name: output_norm, plus: 1}
  lm_head: null  # it always shares the embedding
