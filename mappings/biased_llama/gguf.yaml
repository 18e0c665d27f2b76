version: 1
extends: llama/gguf
variants: {family: null}
config: {model_type: llama}
modules:
  block.{i}.query:
    name: blk.{i}.attn_q
    as: &rotary
      weight: (h 2 half_head) in -> (h half_head 2) in
      bias: (h 2 half_head) -> (h half_head 2)
  block.{i}.key: {name: "blk.{i}.attn_k", as: *rotary}
