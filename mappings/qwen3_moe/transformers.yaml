# The names that transformers saves. Version 5 stacks the experts as it loads them.
version: 1
extends: qwen3/transformers
words: {Family: Qwen3Moe}
converts_on_load: true
options: {num_experts_per_tok: any, norm_topk_prob: any}
unpaired: ["block.{i}.router", "block.{i}.expert.{e}.gate", "block.{i}.expert.{e}.up", "block.{i}.expert.{e}.down"]
modules:
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.down: null
  block.{i}.router: layers.{i}.mlp.gate
  block.{i}.expert.{e}: {use: gated_projections, at: "layers.{i}.mlp.experts.{e}."}
