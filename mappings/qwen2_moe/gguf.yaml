version: 1
extends: qwen3_moe/gguf
options: {norm_topk_prob: null}
modules:
  block.{i}.query_norm: null
  block.{i}.key_norm: null
  block.{i}.shared.gate: blk.{i}.ffn_gate_shexp
  block.{i}.shared.up: blk.{i}.ffn_up_shexp
  block.{i}.shared.down: blk.{i}.ffn_down_shexp
  block.{i}.shared_router: blk.{i}.ffn_gate_inp_shexp
