# It keeps Phi-3's fused layers.
version: 1
extends: llama/gguf
variants: {family: null}
options:
  rope_type: {only: [default, longrope]}
  rope_factor: null
  partial_rotary_factor: any
  rope_short_factors: any
  rope_long_factors: any
modules:
  block.{i}.query: null
  block.{i}.key: null
  block.{i}.value: null
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.attention:
    name: blk.{i}.attn_qkv
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    shares: [query_width, (rows - query_width) // 2, (rows - query_width) // 2]
  block.{i}.mlp:
    name: blk.{i}.ffn_up
    join: ["block.{i}.gate", "block.{i}.up"]
