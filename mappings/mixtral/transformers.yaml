# The names that transformers saves. Version 5 stacks the experts as it loads them.
version: 1
extends: llama/transformers
variants: null
words: {Family: Mixtral}
converts_on_load: true
options: {sliding_window: any, num_experts_per_tok: any}
unpaired: ["block.{i}.router", "block.{i}.expert.{e}.gate", "block.{i}.expert.{e}.up", "block.{i}.expert.{e}.down"]
modules:
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.down: null
  block.{i}.router: layers.{i}.block_sparse_moe.gate
  block.{i}.expert.{e}.gate: layers.{i}.block_sparse_moe.experts.{e}.w1
  block.{i}.expert.{e}.down: layers.{i}.block_sparse_moe.experts.{e}.w2
  block.{i}.expert.{e}.up: layers.{i}.block_sparse_moe.experts.{e}.w3
