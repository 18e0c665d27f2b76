version: 1
extends: qwen3_moe/transformers
words: {Family: Qwen2Moe}
modules:
  block.{i}.query_norm: null
  block.{i}.key_norm: null
  block.{i}.shared: {use: gated_projections, at: "layers.{i}.mlp.shared_expert."}
  block.{i}.shared_router: layers.{i}.mlp.shared_expert_gate
