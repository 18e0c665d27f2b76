version: 1
extends: llama/transformers
variants: null
words: {Family: Phi3}
options: {sliding_window: any, partial_rotary_factor: any, rope_short_factors: any, rope_long_factors: any}
modules:
  block.{i}.query: null
  block.{i}.key: null
  block.{i}.value: null
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.attention:
    name: layers.{i}.self_attn.qkv_proj
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    shares: [query_width, (rows - query_width) // 2, (rows - query_width) // 2]
  block.{i}.mlp:
    name: layers.{i}.mlp.gate_up_proj
    join: ["block.{i}.gate", "block.{i}.up"]
