version: 1
extends: llama/gguf
variants: {family: null}
options: {rope_type: {only: [default, linear, yarn]}}
modules:
  block.{i}.query_norm: blk.{i}.attn_q_norm
  block.{i}.key_norm: blk.{i}.attn_k_norm
