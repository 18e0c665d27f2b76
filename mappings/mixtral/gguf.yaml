version: 1
extends: qwen3_moe/gguf
options: {norm_topk_prob: null}
modules:
  block.{i}.query_norm: null
  block.{i}.key_norm: null
  block.{i}.query: {name: "blk.{i}.attn_q", as: &rotary {weight: (h 2 half_head) in -> (h half_head 2) in}}
  block.{i}.key: {name: "blk.{i}.attn_k", as: *rotary}
