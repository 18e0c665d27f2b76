version: 1
extends: qwen3/gguf
options:
  num_experts_per_tok: any
  norm_topk_prob: {only: [true]}
modules:
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.down: null
  block.{i}.router: blk.{i}.ffn_gate_inp
tensors:
  blk.{i}.ffn_gate_exps.weight: {from: "block.{i}.expert.{e}.gate.weight", stack: e}
  blk.{i}.ffn_up_exps.weight: {from: "block.{i}.expert.{e}.up.weight", stack: e}
  blk.{i}.ffn_down_exps.weight: {from: "block.{i}.expert.{e}.down.weight", stack: e}
